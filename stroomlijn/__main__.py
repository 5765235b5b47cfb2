from stroomlijn.cli import main

main(prog_name="stroomlijn")
