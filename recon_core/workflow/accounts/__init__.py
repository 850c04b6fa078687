"""People: invitations, roles, passwords, logins and single sign-on."""
