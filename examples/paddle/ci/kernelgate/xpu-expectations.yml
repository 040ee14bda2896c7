expectations: []
