"""`mpc`: a linear programme over regions and a rolling horizon, on the public interface alone.

It is also an example. A copy of this folder runs as a controller of your own.
"""
