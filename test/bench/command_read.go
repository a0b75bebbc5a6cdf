//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"
)

const printArrow = "print arrow"

// throughTheCommand has the command read an encrypted file, and Polars its own plaintext one.
func throughTheCommand(name string) comparison {
	all := writes("orders")
	c := reads(name, "", all[0], all[2])
	c.steps[0].Label, c.steps[0].Do = "holonomy read --format arrow", printArrow
	return c
}

// timeArrow times the whole process, whose output is discarded. It then runs it again to compare the output.
func timeArrow(ctx context.Context, s step) (m measurement, err error) {
	command := arrowCommand(ctx, s)
	start := time.Now()
	if err := command.Run(); err != nil {
		return m, err
	}
	m.Seconds = time.Since(start).Seconds()
	state := command.ProcessState
	m.CPUSeconds = (state.UserTime() + state.SystemTime()).Seconds()
	m.PeakKiB = state.SysUsage().(*syscall.Rusage).Maxrss
	return m, verifyArrow(ctx, s)
}

func arrowCommand(ctx context.Context, s step) *exec.Cmd {
	command := exec.CommandContext(ctx, "holonomy", "read", s.File, "--format", "arrow")
	command.Stderr = os.Stderr
	return command
}

func verifyArrow(ctx context.Context, s step) error {
	command := arrowCommand(ctx, s)
	output, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	rows, err := ipc.NewReader(output)
	if err != nil {
		return errors.Join(err, output.Close(), command.Wait())
	}
	s.Do = "read"
	batches, err := drain(rows, s)
	if err := errors.Join(err, output.Close(), command.Wait()); err != nil {
		return err
	}
	return verify(s.Shape, nil, batches)
}
