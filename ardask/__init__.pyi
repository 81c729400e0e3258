from .errors import ArdaskError as ArdaskError
