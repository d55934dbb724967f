"""The program that runs in a container of ours beside each agent.

It runs on whatever Python its image holds, so it uses the standard library and relative
imports alone. It talks to the worker through files in /control.
"""
