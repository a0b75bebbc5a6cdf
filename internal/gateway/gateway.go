// Package gateway serves datasets over Arrow Flight to callers who have a token and no keys.
// It admits calls and moves their messages. What a caller may see is the Engine's to decide.
// docs/reference/gateway.md gives the protocol and the limits.
package gateway

import (
	"context"
	"crypto/tls"
	"log/slog"
	"math"
	"net"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"github.com/holonomy-go/holonomy/internal/config"
	"github.com/holonomy-go/holonomy/internal/remote"
	"github.com/holonomy-go/holonomy/internal/wire"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	// maxMessage bounds what a client sends at once, before and after decompression.
	maxMessage = 16 << 20
	// maxAtTheDoor bounds the calls whose tokens are being verified, or that wait to be admitted.
	maxAtTheDoor = 512
	// minConnections are taken at once, or eight for each call if that is more.
	minConnections = 1024
)

// Options are what a gateway is made of.
type Options struct {
	Steps remote.Steps
	config.Serve
	Auth config.Auth
	// Address is HOST:PORT.
	Address string
	// CertFile and KeyFile may be empty only if the address is loopback.
	CertFile, KeyFile string
	// Logger gets the causes that clients are not told.
	Logger *slog.Logger
}

// A Gateway is listening, and takes calls once [Gateway.Serve] is called.
type Gateway struct {
	opts     Options
	listener net.Listener
	tls      *tls.Config // nil if there is none

	door      chan struct{}
	admission *admission
	workspace *workspace
	backlog   *backlog
	// strangers bounds the audit records that callers with no good token can cause.
	strangers *rate.Limiter
	// stopping ends the calls that are left after a drain.
	stopping context.Context
	stop     context.CancelFunc
}

// Listen refuses a setup that would be no boundary.
func Listen(ctx context.Context, opts Options) (*Gateway, error) {
	address, err := net.ResolveTCPAddr("tcp", opts.Address)
	if err != nil {
		return nil, invalid("cannot listen on %q: %v; give HOST:PORT, such as 0.0.0.0:8815", opts.Address, err)
	}
	if err := opts.check(address); err != nil {
		return nil, err
	}
	g := newGateway(opts)
	if opts.CertFile != "" {
		certificate, err := loadCertificate(opts.CertFile, opts.KeyFile, opts.Logger)
		if err != nil {
			return nil, err
		}
		g.tls = &tls.Config{GetCertificate: certificate.current, MinVersion: tls.VersionTLS12}
	}
	if err := opts.Steps.CheckPolicy(ctx); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, invalid("%v; choose another address", err)
	}
	g.listener = closableListener{netutil.LimitListener(listener, max(minConnections, 8*opts.MaxCalls))}
	return g, nil
}

func (o Options) check(address *net.TCPAddr) error {
	switch {
	case (o.CertFile == "") != (o.KeyFile == ""):
		return invalid("TLS needs both a certificate and its key")
	case o.CertFile == "" && !address.IP.IsLoopback():
		return invalid("%s is not a loopback address, so tokens and rows would cross the network in the clear; "+
			"give a TLS certificate and its key", o.Address)
	case !o.Auth.Verifies():
		return invalid("a gateway must verify tokens; set auth.issuer or auth.jwks_url")
	case o.Auth.Audience.Value == "":
		return invalid("a gateway needs auth.audience, or it would take tokens that were made for other services")
	case len(o.Datasets) == 0:
		return invalid("there is nothing to serve; " +
			`name datasets under [serve.datasets], as in orders = "s3://lake/orders/"`)
	}
	return nil
}

// newGateway leaves a tenth of the memory for connections and caches.
func newGateway(opts Options) *Gateway {
	g := &Gateway{
		opts:      opts,
		door:      make(chan struct{}, maxAtTheDoor),
		admission: newAdmission(opts.MaxCalls, opts.MaxCallsPerIdentity, opts.Memory/2),
		workspace: newWorkspace(opts.Memory / 3),
		backlog:   &backlog{maxBytes: opts.Memory / 15},
		strangers: rate.NewLimiter(rate.Every(time.Second), 60),
	}
	g.stopping, g.stop = context.WithCancel(context.Background())
	return g
}

// URL is what a client connects to.
func (g *Gateway) URL() string {
	if g.tls == nil {
		return "grpc://" + g.listener.Addr().String()
	}
	return "grpc+tls://" + g.listener.Addr().String()
}

// Serve answers calls until ctx is done. It then takes no more, and gives those in progress the drain timeout.
func (g *Gateway) Serve(ctx context.Context) error {
	server := grpc.NewServer(g.serverOptions()...)
	g.register(server)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(g.listener) }()
	select {
	case err := <-failed:
		g.stop()
		server.Stop()
		return err
	case <-ctx.Done():
		g.drain(server)
		return nil
	}
}

func (g *Gateway) serverOptions() []grpc.ServerOption {
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxMessage), grpc.MaxHeaderListSize(64 << 10), grpc.MaxConcurrentStreams(maxAtTheDoor),
		// This much is buffered for a call before its token is verified.
		grpc.StaticStreamWindowSize(128 << 10), grpc.StaticConnWindowSize(maxMessage),
		grpc.ForceServerCodecV2(wire.NewCodec()), grpc.WriteBufferSize(128 << 10),
		grpc.ConnectionTimeout(10 * time.Second), grpc.WaitForHandlers(true),
		// A client that is busy with its rows answers no ping. TCP's own keepalive finds those that are gone.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: math.MaxInt64, MaxConnectionIdle: 5 * time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{
			MinTime: 10 * time.Second, PermitWithoutStream: true,
		}),
	}
	if g.tls != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(g.tls)))
	}
	return options
}

func (g *Gateway) drain(server *grpc.Server) {
	drained := make(chan struct{})
	go func() {
		server.GracefulStop()
		close(drained)
	}()
	wait := func(most time.Duration) {
		select {
		case <-drained:
		case <-time.After(most):
		}
	}
	wait(g.opts.DrainTimeout)
	g.stop()
	wait(2 * lastWords)
	server.Stop()
	<-drained
}

func invalid(format string, args ...any) error {
	return ports.Errorf(ports.ErrInvalid, format, args...)
}
