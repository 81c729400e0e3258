from ardask.cli import main

main("labels")
