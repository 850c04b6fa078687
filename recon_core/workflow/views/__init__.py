"""The frozen values that workflow calls return. Times are in UTC unless a field says otherwise."""
