//go:build linux

package main

import (
	_ "embed"
	"flag"
)

var clientSource = flag.String("client", "", "the absolute `directory` that holds the Python package")

//go:embed client.py
var clientScript string

// fromPython has the Python package and PyArrow each write a file.
func fromPython() []step {
	return []step{
		write("Holonomy, from Python", "client", "orders", "ours.parquet"),
		write("PyArrow", "pyarrow", "orders", "pyarrow.parquet"),
	}
}
