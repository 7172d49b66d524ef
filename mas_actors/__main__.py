from mas_actors.cli import main

main(prog_name="mas-actors")
