"""Has the standard library turn one of its own modules back into text, for some seconds."""

import argparse
import ast
import inspect
import sys
from time import thread_time


def work(tree, until):
    while thread_time() < until:
        ast.unparse(tree)


work(ast.parse(inspect.getsource(argparse)), thread_time() + float(sys.argv[1]))
