from ardask.cli import main

main("features")
