from casa_tune.cli import main

main(prog_name="casa")
