# For the chart: the pages then sign out at the proxy, and ask for no token.
extraArgs: [--sign-out-url=/oauth2/sign_out]
