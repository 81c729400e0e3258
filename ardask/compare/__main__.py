from ardask.cli import main

main("compare")
