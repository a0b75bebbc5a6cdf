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
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/holonomy-go/holonomy"
	"github.com/holonomy-go/holonomy/adapters/flight"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
	"github.com/holonomy-go/holonomy/internal/gateway"
	"github.com/holonomy-go/holonomy/internal/recycle"
	"github.com/holonomy-go/holonomy/ports"
)

func (c *cli) serveCommand() *cobra.Command {
	var dir string
	var attached bool
	var network gateway.Options
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve writes and reads over Arrow Flight: as a gateway, or for this user only",
		Long: `Serve writes and reads over Arrow Flight.

With --listen it is a gateway. It serves the datasets of serve.datasets to callers
with a token, as the registry's policy allows, and prints its URL once it takes calls.

Otherwise it serves this user only. The socket is in a new directory that
only this user can enter, and its path is printed once it takes calls.`,
		Example: `  holonomy serve --listen 0.0.0.0:8815 --tls-cert cert.pem --tls-key key.pem
  holonomy serve --dir "$XDG_RUNTIME_DIR"`,
		Args: console.Takes(),
	}
	command.RunE = c.run(func(ctx context.Context, _ []string) error {
		if slices.ContainsFunc([]string{"listen", "tls-cert", "tls-key"}, command.Flags().Changed) {
			return c.serveGateway(ctx, network)
		}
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
	})
	command.Flags().StringVar(&network.Address, "listen", "", "be a gateway at `HOST:PORT`")
	command.Flags().StringVar(&network.CertFile, "tls-cert", "", "the gateway's certificate chain, in a PEM `FILE`")
	command.Flags().StringVar(&network.KeyFile, "tls-key", "", "the certificate's private key, in a PEM `FILE`")
	command.Flags().StringVar(&dir, "dir", "", "make the socket's directory in `DIR` (default: the one for temporary files)")
	command.Flags().BoolVar(&attached, "attached", false, "for a client that starts it: exit when standard input ends, and print warnings and errors on standard output")
	command.MarkFlagsMutuallyExclusive("listen", "dir")
	command.MarkFlagsMutuallyExclusive("listen", "attached")
	return command
}

func (c *cli) serve(ctx context.Context, parent string) (err error) {
	logger := slog.New(flight.Warnings(console.Warnings(c.stderr, c.hints).Handler()))
	// The servers keep nothing of a batch that they have sent.
	engine, err := holonomy.Open(recycle.Asking(ctx), append(c.options(), holonomy.WithLogger(logger))...)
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
	plain, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(filepath.Dir(socket), "plain")})
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	if _, err := fmt.Fprintln(c.stdout, socket); err != nil {
		return errors.Join(err, listener.Close(), plain.Close())
	}
	servers, ctx := errgroup.WithContext(ctx)
	servers.Go(func() error { return flight.Serve(ctx, engine, listener) })
	servers.Go(func() error { return flight.ServePlain(ctx, engine, plain) })
	return servers.Wait()
}
