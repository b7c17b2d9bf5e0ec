"""Training. Start with trainer.py, which has the loop, and then loss.py and optimizer.py.

planning.py works out what is to be done, session.py has it done, and finishing.py scores it.
"""
