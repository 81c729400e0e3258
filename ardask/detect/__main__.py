from ardask.cli import main

main("detect")
