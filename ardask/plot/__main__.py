from ardask.cli import main

main("plot")
