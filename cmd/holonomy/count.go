package main

import "github.com/holonomy-go/holonomy/cmd/internal/console"

var count = console.Count
