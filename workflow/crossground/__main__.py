from crossground.cli import app

app(prog_name="crossground")
