//go:build linux

package main

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// toCSV has the command and Polars each turn the file that it wrote into a file of CSV.
func toCSV(name string) comparison {
	written := []step{
		write("Holonomy, the command", "", "orders", "ours.parquet"),
		write("Polars, plaintext", "polars", "orders", "polars.parquet"),
	}
	return comparison{name, written, changed(written, func(s *step) {
		s.Do, s.Source, s.File = "print csv", s.File, "printed.csv"
	})}
}

// printCSV times the whole process. Like Polars' output, the file is not flushed to the disk.
func printCSV(ctx context.Context, s step) (m measurement, err error) {
	out, err := os.Create(s.File)
	if err != nil {
		return m, err
	}
	defer func() { _ = out.Close() }()
	command := exec.CommandContext(ctx, "holonomy", "read", s.Source, "--format", "csv")
	command.Stdout, command.Stderr = out, os.Stderr
	start := time.Now()
	if err := command.Run(); err != nil {
		return m, err
	}
	m.Seconds = time.Since(start).Seconds()
	m.CPUSeconds = (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
	m.PeakKiB = command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	return m, nil
}
