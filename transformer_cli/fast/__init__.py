"""Speed tricks. Each gives what the plain code in `model/` gives, and is tested against it.

`optimize(model)`, in optimize.py, is the one place where they are switched on.
"""
