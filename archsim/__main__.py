from archsim.cli import app

app(prog_name="archsim")
