from translateeval.cli.main import main

main(prog_name="translateeval")
