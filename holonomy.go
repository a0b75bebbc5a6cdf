// Package holonomy checks Arrow data against a contract, encrypts its sensitive
// columns with Parquet Modular Encryption, and reads such files back.
//
// Start with [Open], which reads the same configuration as the holonomy command
// and returns an [app.Engine]. To use no configuration at all, call [app.New]
// with your own ports.
package holonomy

import (
	"context"
	"slices"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/internal/config"
	"github.com/holonomy-go/holonomy/internal/jobfile"
	"github.com/holonomy-go/holonomy/internal/recycle"
	"github.com/holonomy-go/holonomy/plugins/host"
)

// Open returns an Engine, which the caller must close. It creates no file.
//
// Each setting comes from the first of these that has it: the options, the
// HOLONOMY_* variables, .holonomy.toml in the working directory, the user's
// file, the system's file and the defaults. A setting that is wrong, or that
// cannot be honoured, is [github.com/holonomy-go/holonomy/ports.ErrInvalid].
func Open(ctx context.Context, opts ...Option) (*app.Engine, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	wired, err := configure(newOptions(opts))
	if err != nil {
		return nil, err
	}
	wired.Allocator = recycle.IfAsked(ctx)
	return app.New(wired)
}

// A Setting is a key's value and where that came from.
type Setting struct {
	Key string `json:"key"`
	// Value is empty if the key has none, or if an option gave the port that it configures.
	Value string `json:"value"`
	// Source is "default", "option", "option WithKMS" and the like, a variable's
	// name or a file's path.
	Source string `json:"source"`
	// Locked is set if the system's file forbids changing the value.
	Locked bool `json:"locked"`
}

// Settings returns every key as [Open] would find it, including those that Open
// would refuse to honour. Tokens, and the credentials and query of a URL, are
// hidden.
func Settings(opts ...Option) ([]Setting, error) {
	c, err := newOptions(opts).load()
	if err != nil {
		return nil, err
	}
	var list []Setting
	for _, setting := range c.Settings() {
		list = append(list, Setting(setting))
	}
	return list, nil
}

// Plugins returns how each plugin that is installed, or that has settings, would
// be run. It starts none of them: give an entry to [host.New] for that.
func Plugins(opts ...Option) (map[string]host.Options, error) {
	c, err := newOptions(opts).load()
	if err != nil {
		return nil, err
	}
	found := map[string]host.Options{}
	for _, name := range slices.Concat(host.Installed(c.Plugins.Dirs), c.PluginNames()) {
		found[name] = c.Plugin(name)
	}
	return found, nil
}

// A JobFile is what [LoadJobs] read. Give it to [WithJobFile] for its configuration to apply.
type JobFile struct {
	Jobs []batch.Job
	// Configured names the configuration keys that the file sets.
	Configured []string

	settings config.Layer
}

// LoadJobs reads a job file, in YAML or TOML, and the contracts that it names.
// In a job's locations it replaces ${NAME} with that environment variable.
func LoadJobs(path string) (*JobFile, error) {
	f, err := jobfile.Load(path)
	if err != nil {
		return nil, err
	}
	return &JobFile{Jobs: f.Jobs, Configured: f.Settings.Keys(), settings: f.Settings}, nil
}
