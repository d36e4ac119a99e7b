from mppsim.cli import main

main()
