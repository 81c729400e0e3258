from ardask.commands.cli import main

main()
