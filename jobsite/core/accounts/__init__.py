"""How people get in: logins, single sign-on, invitations and forgotten passwords."""
