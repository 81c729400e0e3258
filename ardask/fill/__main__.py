from ardask.cli import main

main("fill")
