Checks:
  - bugprone-*
  - clang-analyzer-*
  # Asks for C11's Annex K, which glibc does not have.
  - -clang-analyzer-security.insecureAPI.DeprecatedOrUnsafeBufferHandling
  # Objects to any two neighbouring parameters of one type.
  - -bugprone-easily-swappable-parameters
CheckOptions:
  bugprone-reserved-identifier.AllowedIdentifiers: _GNU_SOURCE;_init
WarningsAsErrors: '*'
