"""Loop models that read sites along the genome, and the rules that they are compared with."""
