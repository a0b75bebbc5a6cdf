package holonomy

import (
	"log/slog"
	"strings"

	"github.com/holonomy-go/holonomy/internal/config"
	"github.com/holonomy-go/holonomy/ports"
)

// An Option changes what [Open] and [Settings] find. Options win over every
// other source, but not over a lock in the system's file.
type Option func(*options)

type options struct {
	sources config.Sources

	kms      ports.KMS
	stores   map[string]ports.ObjectStore
	registry ports.Registry
	audit    ports.AuditSink
	verifier ports.TokenVerifier
}

func newOptions(opts []Option) *options {
	o := &options{
		sources: config.Sources{SystemFile: config.SystemFile(), Options: map[string]string{}},
		stores:  map[string]ports.ObjectStore{},
	}
	for _, opt := range opts {
		opt(o)
	}
	return o
}

// WithConfigFile reads path, which must exist, in place of .holonomy.toml. It
// is YAML if it ends in .yaml or .yml, and TOML otherwise. "" changes nothing.
func WithConfigFile(path string) Option { return func(o *options) { o.sources.File = path } }

// WithSetting sets a key, such as "kms.key_id", as its variable would. An empty
// value gives the key its default.
func WithSetting(key, value string) Option {
	return func(o *options) { o.sources.Options[key] = value }
}

// WithLogger sends warnings to logger. Without it they are dropped.
func WithLogger(logger *slog.Logger) Option { return func(o *options) { o.sources.Logger = logger } }

// WithKMS uses kms in place of the configured one. kms.key_id then has no default.
func WithKMS(kms ports.KMS) Option { return func(o *options) { o.kms = kms } }

// WithStore uses store for the locations with a URI scheme. Paths have the scheme "file".
func WithStore(scheme string, store ports.ObjectStore) Option {
	return func(o *options) { o.stores[strings.ToLower(scheme)] = store }
}

// WithRegistry uses registry in place of the configured one.
func WithRegistry(registry ports.Registry) Option { return func(o *options) { o.registry = registry } }

// WithAuditSink uses sink in place of the audit file.
func WithAuditSink(sink ports.AuditSink) Option { return func(o *options) { o.audit = sink } }

// WithVerifier makes every read need a token that verifier accepts. The
// configured issuer, and so a stored login, are then not used.
func WithVerifier(verifier ports.TokenVerifier) Option {
	return func(o *options) { o.verifier = verifier }
}

// WithJobFile applies a job file's configuration, above the other files' and
// below the variables. It has the limits of a .holonomy.toml that is merely found.
func WithJobFile(f *JobFile) Option { return func(o *options) { o.sources.Jobs = f.settings } }

func (o *options) load() (*config.Config, error) {
	sources := o.sources
	sources.Own = config.OwnPorts{
		KMS: o.kms != nil, Store: len(o.stores) > 0, Registry: o.registry != nil,
		Audit: o.audit != nil, Verifier: o.verifier != nil,
	}
	return config.Load(sources)
}
