// Package plugins turns an ordinary implementation of a port into a Holonomy
// plugin. Name the program holonomy-plugin-<name>, and call [Serve]:
//
//	func main() {
//		plugins.Serve(plugins.Plugin{
//			Name: "acme", Version: "1.0.0",
//			KMS: func(context.Context, plugins.Settings) (ports.KMS, error) { return acme{}, nil },
//		})
//	}
//
// Check the result with the suites in test/contract, or with `holonomy plugin check`.
package plugins

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"

	"github.com/holonomy-go/holonomy/plugins/internal/link"
	"github.com/holonomy-go/holonomy/ports"
)

// Settings are what the user has configured for a plugin.
type Settings map[string]string

// A Plugin describes a program and makes its ports.
type Plugin struct {
	Name, Version string
	// Summary is one line that says what the plugin is for.
	Summary string
	// Settings has the name and the meaning of each setting. Any other is refused.
	// Two names have a set use: "endpoint" receives kms.endpoint, and "registry"
	// receives policy.central_bucket.
	Settings map[string]string

	// Set the ports that the plugin serves. Each is made on its first use, and
	// again on the next if that fails. The context lasts as long as the process.
	KMS      func(context.Context, Settings) (ports.KMS, error)
	Storage  func(context.Context, Settings) (ports.ObjectStore, error)
	Registry func(context.Context, Settings) (ports.Registry, error)
}

// Serve serves the plugin until Holonomy is done with it or dies. It then aborts
// the open uploads and exits. Run by hand, it says what the plugin is.
func Serve(p Plugin) {
	if os.Getenv(link.Handshake.MagicCookieKey) != link.Handshake.MagicCookieValue {
		fmt.Print(p.about())
		os.Exit(0)
	}
	// Once the host is dead, a line on stderr must not end the aborting.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	s := &server{plugin: p, life: ctx, end: stop, stderr: os.Stderr}
	go s.watchParent(os.Getppid())
	go func() {
		defer stop()
		plugin.Serve(&plugin.ServeConfig{
			HandshakeConfig: link.Handshake,
			Plugins:         link.Plugins(s.register),
			TLSProvider:     quickTLS,
			GRPCServer:      newGRPCServer,
			Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error}),
		})
	}()
	<-ctx.Done()
	clean := s.uploads.aborted(link.ExitTime - time.Second)
	// The host would remove the socket and its directory, if it lived.
	if dir := os.Getenv(plugin.EnvUnixSocketDir); strings.HasPrefix(filepath.Base(dir), "plugin-dir") {
		_ = os.RemoveAll(dir)
	}
	if !clean {
		os.Exit(1)
	}
	os.Exit(0)
}

func (p Plugin) ports() (names []string) {
	for name, served := range map[string]bool{link.KMS: p.KMS != nil, link.Storage: p.Storage != nil, link.Registry: p.Registry != nil} {
		if served {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (p Plugin) about() string {
	var b strings.Builder
	fmt.Fprintf(&b, "holonomy-plugin-%s %s\n%s\n\n", p.Name, p.Version, p.Summary)
	fmt.Fprintf(&b, "This is a Holonomy plugin (protocol %d), which Holonomy starts by itself.\n", link.Handshake.ProtocolVersion)
	b.WriteString("Put it beside the holonomy command or in HOLONOMY_PLUGIN_DIR, and select it:\n")
	for _, port := range p.ports() {
		fmt.Fprintf(&b, "  HOLONOMY_%s_PROVIDER=%s\n", strings.ToUpper(port), p.Name)
	}
	if len(p.Settings) > 0 {
		fmt.Fprintf(&b, "\nSettings, under [plugins.%s.settings]:\n", p.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Settings)) {
		fmt.Fprintf(&b, "  %s: %s\n", name, p.Settings[name])
	}
	return b.String()
}
