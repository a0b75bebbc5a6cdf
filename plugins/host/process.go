package host

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	pluginrunner "github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"

	"github.com/holonomy-go/holonomy/plugins/internal/link"
	"github.com/holonomy-go/holonomy/plugins/proto"
	"github.com/holonomy-go/holonomy/ports"
)

// A process is one run of a plugin's program.
type process struct {
	opts Options
	// life is the context of the Attach call: when it ends, the plugin exits.
	life context.Context
	end  context.CancelFunc

	ready       chan struct{} // closed once the next five are set
	startErr    error
	runner      *runner
	conn        *grpc.ClientConn
	description Description
	socketDir   string // which only this user can enter

	bulkOffers atomic.Uint64 // which numbers their sockets

	frozen atomic.Bool
	gone   chan struct{} // closed once nothing is left of it
}

func start(opts Options) *process {
	p := &process{opts: opts, ready: make(chan struct{}), gone: make(chan struct{})}
	p.life, p.end = context.WithCancel(context.Background())
	go p.run()
	return p
}

// over reports whether the next call needs another process.
func (p *process) over() bool {
	select {
	case <-p.ready:
		return p.startErr != nil || isClosed(p.runner.exited)
	default:
		return false
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (p *process) stop() {
	p.end()
	<-p.gone
}

func (p *process) run() {
	defer close(p.gone)
	defer p.end()
	path, err := p.opts.find()
	if p.startErr = err; err != nil {
		close(p.ready)
		return
	}
	mutualTLS, cert, err := link.NewTLS()
	if p.startErr = err; err != nil {
		close(p.ready)
		return
	}
	killing, kill := context.WithCancel(context.Background())
	p.runner = &runner{cmd: exec.CommandContext(killing, path), exited: make(chan struct{})}
	client := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: link.Handshake, Plugins: link.Plugins(nil), AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		TLSConfig: mutualTLS, SkipHostEnv: true, StartTimeout: p.opts.Timeout, Logger: hclog.NewNullLogger(),
		GRPCDialOptions: []grpc.DialOption{grpc.WithInitialWindowSize(link.StreamWindow), grpc.WithInitialConnWindowSize(link.ConnectionWindow)},
		RunnerFunc: func(_ hclog.Logger, handshake *exec.Cmd, dir string) (pluginrunner.Runner, error) {
			p.runner.cmd.Env, p.socketDir = append(p.opts.environment(), handshake.Env...), dir
			p.runner.cmd.Env = append(p.runner.cmd.Env,
				link.HostCertVariable+"="+string(cert), link.CertFileVariable+"="+p.certFile())
			return p.runner, nil
		},
	})
	// Whatever step of the start a program hangs in, its death ends that step.
	starting, cancel := context.WithTimeout(p.life, p.opts.Timeout)
	defer cancel()
	spare := context.AfterFunc(starting, kill)
	err = p.connect(client, mutualTLS, path)
	if spare(); err == nil {
		close(p.ready)
		p.watch()
	}
	// go-plugin's Kill can hang on a frozen program, so that is dead first.
	kill()
	client.Kill()
	_ = os.RemoveAll(p.socketDir)
	if err != nil {
		p.startErr = p.explainStart(err, starting.Err())
		close(p.ready)
	}
}

func (p *process) certFile() string { return filepath.Join(p.socketDir, "cert.pem") }

func (p *process) connect(client *plugin.Client, mutualTLS *tls.Config, path string) error {
	if _, err := client.Start(); err != nil {
		return err
	}
	// With no file, go-plugin has taken the plugin's certificate from the handshake, or none is trusted.
	if cert, err := os.ReadFile(p.certFile()); err == nil {
		mutualTLS.RootCAs.AppendCertsFromPEM(cert)
	}
	protocol, err := client.Client()
	if err != nil {
		return err
	}
	p.conn = protocol.(*plugin.GRPCClient).Conn
	control := proto.NewPluginClient(p.conn)
	said, err := control.Describe(p.life, &proto.Empty{})
	if err != nil {
		return link.Error(err)
	}
	p.description = Description{said.GetName(), said.GetVersion(), said.GetSummary(), said.GetPorts(), said.GetSettings(), path}
	settings := map[string]string{}
	for name := range said.GetSettings() {
		if value, ok := p.opts.Offered[name]; ok {
			settings[name] = value
		}
	}
	maps.Copy(settings, p.opts.Settings)
	attached, err := control.Attach(p.life, &proto.Settings{Values: settings})
	if err == nil {
		_, err = attached.Recv()
	}
	if err != nil {
		return link.Error(err)
	}
	return nil
}

func (p *process) explainStart(err, waitErr error) error {
	name := fmt.Sprintf("plugin %s (%s)", p.opts.Name, p.runner.cmd.Path)
	cause, _, _ := strings.Cut(err.Error(), "\n")
	switch lower := strings.ToLower(cause); {
	case errors.Is(err, ports.ErrInvalid):
		return fmt.Errorf("%s: %w", name, err)
	case strings.Contains(lower, "incompatible") && strings.Contains(lower, "version"):
		return ports.Errorf(ports.ErrInvalid, "%s speaks another protocol version than this Holonomy, which has %d; upgrade the older of the two (%s)",
			name, link.Handshake.ProtocolVersion, cause)
	case waitErr != nil || strings.Contains(lower, "timeout"):
		cause = fmt.Sprintf("it was not ready within %v, which plugins.timeout sets", p.opts.Timeout)
	case strings.Contains(lower, "unrecognized remote plugin message"):
		cause = "it did not answer as a Holonomy plugin, which prints nothing to stdout before it calls plugins.Serve"
	}
	return ports.Errorf(ports.ErrUnavailable, "%s did not start: %s%s", name, cause, p.runner.stderr.report())
}

func (p *process) answers() bool {
	ctx, cancel := context.WithTimeout(p.life, p.opts.Timeout/6)
	defer cancel()
	_, err := proto.NewPluginClient(p.conn).Describe(ctx, &proto.Empty{})
	return err == nil
}

// watch returns when the program has exited, or is to be killed.
func (p *process) watch() {
	pulse := time.NewTicker(p.opts.Timeout / 12)
	defer pulse.Stop()
	// One miss may mean only that the whole machine was asleep.
	for misses := 0; misses < 3; {
		select {
		case <-p.runner.exited:
			return
		case <-p.life.Done():
			select {
			case <-p.runner.exited:
			case <-time.After(link.ExitTime):
			}
			return
		case <-pulse.C:
			if misses++; p.answers() || p.life.Err() != nil {
				misses = 0
			}
		}
	}
	p.frozen.Store(true)
}

// death returns how the program ended, or nil if it has not.
func (p *process) death() error {
	if p.answers() {
		return nil
	}
	select {
	case <-p.runner.exited:
	case <-time.After(2 * time.Second):
		return nil
	}
	how := fmt.Sprintf("crashed or was stopped (%v)", p.runner.cmd.ProcessState)
	if p.frozen.Load() {
		how = "stopped answering, and was killed"
	}
	return ports.Errorf(ports.ErrUnavailable, "plugin %s %s; the next call starts it again%s", p.opts.Name, how, p.runner.stderr.report())
}
