package holonomy

import (
	"testing"

	"github.com/holonomy-go/holonomy/internal/config/configtest"
)

type machine struct{ configtest.Machine }

func newMachine(t *testing.T) machine { return machine{configtest.NewMachine(t)} }

func (m machine) options(opts ...Option) []Option {
	return append(opts, func(o *options) { o.sources.SystemFile = m.System })
}

func (m machine) loadError(opts ...Option) error {
	_, err := Settings(m.options(opts...)...)
	return err
}

func (m machine) shows(want Setting, opts ...Option) {
	m.Helper()
	list, err := Settings(m.options(opts...)...)
	m.OK(err)
	for _, got := range list {
		if got.Key == want.Key {
			if got != want {
				m.Errorf("got %+v, want %+v", got, want)
			}
			return
		}
	}
	m.Errorf("there is no %s", want.Key)
}

func TestLocks(t *testing.T) {
	m := newMachine(t)
	m.Write(m.System, `locked = ["kms.key_id", "kms.provider", "storage.provider",
  "policy.central_bucket", "audit.file"]
kms.key_id = "corp"
audit.file = "log"`)
	locked := Setting{"kms.key_id", "corp", m.System, true}
	m.shows(locked)
	m.shows(locked, WithSetting("kms.key_id", "corp"))
	m.shows(Setting{"kms.provider", "local", "default", true})
	for source, option := range map[string]Option{
		"(from option)":  WithSetting("kms.key_id", "mine"),
		"(from default)": WithSetting("kms.key_id", ""),
		"a.toml":         WithConfigFile(m.Write("a.toml", "audit.file = 'log'")),
		"kms.provider":   WithSetting("kms.provider", "aws"),
		"WithKMS":        WithKMS(ownPort{}),
		"WithStore":      WithStore("file", ownPort{}),
		"WithRegistry":   WithRegistry(ownRegistry{}),
		"WithAuditSink":  WithAuditSink(ownPort{}),
	} {
		m.Refused(m.loadError(option), source, m.System+" locks it")
	}
	t.Setenv("HOLONOMY_KMS_KEY_ID", "mine")
	m.Refused(m.loadError(), "HOLONOMY_KMS_KEY_ID", `locks it to "corp"`)
}

func TestAJobFilesConfigurationApplies(t *testing.T) {
	m := newMachine(t)
	f, err := LoadJobs(m.Write("jobs.yaml", "kms: {key_id: k}\njobs: [{name: a, source: in, target: out}]"))
	m.OK(err)
	if len(f.Jobs) != 1 || len(f.Configured) != 1 || f.Configured[0] != "kms.key_id" {
		t.Errorf("got %+v", f)
	}
	if got := m.configure(WithJobFile(f)).KeyID; got != "k" {
		t.Errorf("got the key %q", got)
	}
}
