"""`medalboard try`: one run in the real sandbox, on its author's machine and with no site."""
