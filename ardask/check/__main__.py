from ardask.cli import main

main("check")
