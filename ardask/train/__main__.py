from ardask.cli import main

main("train")
