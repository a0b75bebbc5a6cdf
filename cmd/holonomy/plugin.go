package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
	"github.com/holonomy-go/holonomy/cmd/internal/render"
	"github.com/holonomy-go/holonomy/plugins/host"
	"github.com/holonomy-go/holonomy/ports"
	conformance "github.com/holonomy-go/holonomy/test/contract"
)

func (c *cli) listCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "list",
		Short:   "Start each installed plugin, and print what it is",
		Example: `  holonomy plugin list`,
		Args:    console.Takes(),
		RunE: c.run(func(ctx context.Context, _ []string) error {
			all, err := holonomy.Plugins(c.options()...)
			if err != nil {
				return err
			}
			found, rows := []host.Description{}, [][]string{}
			for _, name := range slices.Sorted(maps.Keys(all)) {
				plugin := host.New(all[name])
				d, err := plugin.Describe(ctx)
				if err = errors.Join(err, plugin.Close()); err != nil {
					console.Say(c.stderr, "WARNING: %v", err)
					continue
				}
				d.Name = name
				found, rows = append(found, d), append(rows, []string{name, d.Version, strings.Join(d.Ports, ", "), d.Path})
			}
			if asJSON {
				return cmp.Or(ctx.Err(), console.JSON(c.stdout, found))
			}
			if len(all) == 0 {
				console.Say(c.stderr, "No program named holonomy-plugin-* is beside this one, or in HOLONOMY_PLUGIN_DIR.")
				return nil
			}
			return cmp.Or(ctx.Err(), console.UnlessReaderGone(render.Table(c.stdout, []string{"Name", "Version", "Ports", "Program"}, rows)))
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON, with each plugin's settings")
	return command
}

// A trial is what `plugin check` needs to know to try a plugin.
type trial struct {
	keyID, otherKeyID, missingKeyID string
	dir, registry                   string
	unreachable                     map[string]string
}

func (c *cli) checkCommand() *cobra.Command {
	var t trial
	command := &cobra.Command{
		Use:   "check NAME",
		Short: "Run the conformance suites against a plugin's program",
		Long: `Run the conformance suites against a plugin's program, with its configured settings.

A KMS is tried with real master keys. Storage and a registry are written to, so
they are tried only at places that --dir and --registry name.`,
		Example: `  holonomy plugin check vault --key-id first --other-key-id second
  holonomy plugin check aws --dir s3://scratch/check/ --registry s3://scratch/registry/`,
		Args: console.Takes("NAME"),
		RunE: c.run(func(ctx context.Context, args []string) error { return c.check(ctx, args[0], t) }),
	}
	flags := command.Flags()
	flags.StringVar(&t.keyID, "key-id", "", "a master key's `ID` (default: kms.key_id)")
	flags.StringVar(&t.otherKeyID, "other-key-id", "", "a second master key's `ID`")
	flags.StringVar(&t.missingKeyID, "missing-key-id", "", "an `ID` that is well formed and names no key (default: the first, and -missing)")
	flags.StringVar(&t.dir, "dir", "", "a `URI` below which the storage cases may write")
	flags.StringVar(&t.registry, "registry", "", "the `URI` of an empty registry, which the registry cases leave documents in")
	flags.StringToStringVar(&t.unreachable, "unreachable", nil, "`SETTING=VALUE` that leads the plugin to a service that is down (default: its endpoint, at a closed local port)")
	flags.Lookup("unreachable").DefValue = ""
	return command
}

func (c *cli) check(ctx context.Context, name string, t trial) error {
	all, err := holonomy.Plugins(c.options()...)
	if err != nil {
		return err
	}
	opts, ok := all[name]
	if !ok {
		return ports.Errorf(ports.ErrInvalid, "there is no plugin %q beside this program or in HOLONOMY_PLUGIN_DIR; its program is named holonomy-plugin-%s", name, name)
	}
	if t.keyID == "" {
		if t.keyID, err = c.setting("kms.key_id"); err != nil {
			return err
		}
	}
	if t.registry != "" {
		delete(opts.Settings, "registry")
		opts.Offered["registry"] = t.registry
	}
	plugin := host.New(opts)
	defer func() { _ = plugin.Close() }()
	d, err := plugin.Describe(ctx)
	if err != nil {
		return err
	}
	if err := t.ready(ctx, plugin, d); err != nil {
		return err
	}
	var passed, failed int
	for _, port := range d.Ports {
		down, err := t.down(opts, d, port)
		if err != nil {
			return err
		}
		if down != nil {
			defer func() { _ = down.Close() }()
		}
		cases, lacking, err := t.cases(port, plugin, down)
		if err != nil {
			return err
		}
		for _, each := range cases {
			if unsupported, err := each.Try(ctx); ctx.Err() != nil {
				return ctx.Err()
			} else if unsupported {
				console.Say(c.stdout, "not supported  %s: %s", port, each.Name)
			} else if err != nil {
				failed++
				console.Say(c.stdout, "FAIL  %s: %s: %v", port, each.Name, err)
			} else {
				passed++
				console.Say(c.stdout, "ok    %s: %s", port, each.Name)
			}
		}
		for _, what := range lacking {
			console.Say(c.stdout, "not checked  %s: %s", port, what)
		}
	}
	if console.Say(c.stdout, "%d passed, %d failed", passed, failed); failed > 0 {
		return fmt.Errorf("plugin %s breaks the promises of its ports, unless a key or a setting is wrong", name)
	} else if passed == 0 {
		return ports.Errorf(ports.ErrInvalid, "nothing was checked")
	}
	return nil
}

// ready keeps a missing setting or a wrong key id from being reported as a failure of every case.
func (t trial) ready(ctx context.Context, plugin *host.Plugin, d host.Description) error {
	if t.keyID == "" || !slices.Contains(d.Ports, "kms") {
		return nil
	}
	if _, err := plugin.KMS().Wrap(ctx, t.keyID, make([]byte, 32), ports.KeyContext{}); err != nil {
		return fmt.Errorf("nothing was checked, since no key can be wrapped under %q: %w", t.keyID, err)
	}
	return nil
}

// down returns the plugin with its service out of reach, or nil if there is no telling how.
func (t trial) down(opts host.Options, d host.Description, port string) (*host.Plugin, error) {
	settings := t.unreachable
	if _, ok := d.Settings["endpoint"]; settings == nil && ok && port == "kms" {
		closed, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		settings = map[string]string{"endpoint": "https://" + closed.Addr().String()}
		if err := closed.Close(); err != nil {
			return nil, err
		}
	}
	if settings == nil {
		return nil, nil
	}
	opts.Settings = maps.Clone(opts.Settings)
	maps.Copy(opts.Settings, settings)
	return host.New(opts), nil
}

// cases returns those that can be run, and says what the others lack.
func (t trial) cases(port string, plugin, down *host.Plugin) (cases []conformance.Case, lacking []string, err error) {
	if down == nil {
		lacking = append(lacking, "an outage; give --unreachable")
	}
	switch {
	case port == "kms" && t.keyID != "":
		cases = conformance.KMS(conformance.KMSFixture{
			KMS: plugin.KMS(), KeyID: t.keyID, OtherKeyID: t.otherKeyID, MissingKeyID: cmp.Or(t.missingKeyID, t.keyID+"-missing"),
			Unreachable: down.KMS(), NoService: down == nil,
		})
		if t.otherKeyID == "" {
			cases = slices.DeleteFunc(cases, func(c conformance.Case) bool { return c.Name == "the master key is bound" })
			lacking = append(lacking, "a second master key; give --other-key-id")
		}
	case port == "storage" && t.dir != "":
		dir, err := ports.ParseLocation(t.dir, "")
		return conformance.Storage(conformance.StorageFixture{Store: plugin.Storage(), Dir: dir, Unreachable: down.Storage(), NoService: down == nil}), lacking, err
	case port == "registry" && t.registry != "":
		cases = conformance.Registry(conformance.RegistryFixture{Registry: plugin.Registry(), Unreachable: down.Registry(), NoService: down == nil})
	default:
		lacking = []string{"all of it; give " + map[string]string{"kms": "--key-id", "storage": "--dir", "registry": "--registry"}[port]}
	}
	return cases, lacking, nil
}
