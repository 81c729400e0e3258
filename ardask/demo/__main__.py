from ardask.cli import main

main("demo")
