package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy"
	"github.com/holonomy-go/holonomy/adapters/flight"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
	"github.com/holonomy-go/holonomy/ports"
)

func (c *cli) serveCommand() *cobra.Command {
	var dir string
	var attached bool
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve writes and reads over Arrow Flight, on a Unix socket for this user only",
		Long: `Serve writes and reads over Arrow Flight. The socket is in a new directory that
only this user can enter, and its path is printed once it takes calls.`,
		Example: `  holonomy serve --dir "$XDG_RUNTIME_DIR"`,
		Args:    console.Takes(),
		RunE: c.run(func(ctx context.Context, _ []string) error {
			if !attached {
				return c.serve(ctx, dir)
			}
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			go func() {
				_, _ = io.Copy(io.Discard, c.stdin) // an error too means that the client is gone
				stop()
			}()
			c.stderr = c.stdout // where the client is waiting
			return c.serve(ctx, dir)
		}),
	}
	command.Flags().StringVar(&dir, "dir", "", "make the socket's directory in `DIR` (default: the one for temporary files)")
	command.Flags().BoolVar(&attached, "attached", false, "for a client that starts it: exit when standard input ends, and print warnings and errors on standard output")
	return command
}

func (c *cli) serve(ctx context.Context, parent string) (err error) {
	logger := slog.New(flight.Warnings(console.Warnings(c.stderr, c.hints).Handler()))
	engine, err := holonomy.Open(ctx, append(c.options(), holonomy.WithLogger(logger))...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.Close()) }()
	const longestParent = 70 // a socket's path has about 100 bytes
	if parent == "" && len(os.TempDir()) > longestParent {
		parent = "/tmp"
	}
	dir, err := os.MkdirTemp(parent, "holonomy-")
	if err != nil {
		return ports.Errorf(ports.ErrInvalid, "making the socket's directory: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	socket, err := filepath.Abs(filepath.Join(dir, "flight"))
	if err != nil {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return ports.Errorf(ports.ErrInvalid, "%w; if the path is over 100 bytes, choose a shorter one with --dir", err)
	}
	if _, err := fmt.Fprintln(c.stdout, socket); err != nil {
		return errors.Join(err, listener.Close())
	}
	return flight.Serve(ctx, engine, listener)
}
