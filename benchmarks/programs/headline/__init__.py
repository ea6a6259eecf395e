"""Programs in the style of their libraries' tutorials, chosen before any of them was timed.

Each imports its own libraries, so that it runs without the others' and does not wait for them.
"""
