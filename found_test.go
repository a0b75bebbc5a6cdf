package holonomy

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
)

func TestAFoundFileCannotSendKeysElsewhere(t *testing.T) {
	m := newMachine(t)
	for _, text := range []string{
		"kms.endpoint = 'https://kms.example'", "kms.routes = ['d*=local']", "storage.routes = ['file=other']",
		"plugins.dir = '.'", "plugins.vault.path = './x'", "plugins.vault.env = ['LD_PRELOAD=x']", "plugins.vault.settings.token_file = '/x'",
	} {
		path := m.write(projectFile, text)
		m.refused(m.loadError(), "merely found")
		m.ok(m.loadError(WithConfigFile(path)))
	}
}

func TestAFoundFileDoesNotDropTheRegistryInSilence(t *testing.T) {
	m := newMachine(t)
	m.write(userFile("config.toml"), "policy.central_bucket = '/srv/registry'")
	m.write(projectFile, "policy.central_bucket = ''")
	var warnings bytes.Buffer
	m.ok(m.loadError(WithLogger(slog.New(slog.NewTextHandler(&warnings, nil)))))
	if !strings.Contains(warnings.String(), "replaces the policy.central_bucket") {
		t.Errorf("got %q", &warnings)
	}
}

// warnings loads the settings, and returns what was logged.
func (m *machine) warnings(opts ...Option) string {
	var logged bytes.Buffer
	m.ok(m.loadError(append(opts, WithLogger(slog.New(slog.NewTextHandler(&logged, nil))))...))
	return logged.String()
}

func TestAFoundFileDoesNotWeakenProtectionInSilence(t *testing.T) {
	const jobs = "\njobs = [{name = 'a', source = 'a.csv', target = 'out/'}]"
	for _, c := range []struct{ own, found, warning string }{
		{"", "kms.keyring = 'keys'", "sets kms.keyring"},
		{"", "kms.bind_context = false", "sets kms.bind_context"},
		{"", "audit.file = 'audit.jsonl'", "sets audit.file"},
		{"", "policy.hash_secret_file = 'secret'", "sets policy.hash_secret_file"},
		{"", "auth.credential_file = 'token'", "sets auth.credential_file"},
		{"", "storage.allow_http = true", "sets storage.allow_http"},
		{"", "storage.endpoint = 'https://s3.example'", "sets storage.endpoint"},
		{"", "storage.r2_endpoint = 'https://s3.example'", "sets storage.r2_endpoint"},
		{"", "policy.central_bucket = 'https://s3.example/rules'", "sets policy.central_bucket"},
		{"kms.keyring = 'keys'", "kms.keyring = 'keys'", "replaces the kms.keyring"}, // in another directory
		{"kms.keyring = 'keys'", "kms.keyring = ''", "replaces the kms.keyring"},
		{"kms.key_id = 'hr'", "kms.key_id = 'all'", "replaces the kms.key_id"},
		{"encryption.footer = 'encrypted'", "encryption.footer = 'plaintext'", "replaces the encryption.footer"},
		{"storage.r2_profile = 'a'", "storage.r2_profile = 'b'", "replaces the storage.r2_profile"},

		{"kms.keyring = '/srv/keys'", "kms.keyring = '/srv/keys'", ""},
		{"write.compression = 'zstd'", "write.compression = 'gzip'\nkms.key_id = 'a'\nkms.bind_context = true", ""},
		{"", "storage.endpoint = 'http://127.0.0.1:9000'", ""},
	} {
		t.Run(c.found, func(t *testing.T) {
			m := newMachine(t)
			m.write(userFile("config.toml"), c.own)
			jobFile, err := LoadJobs(m.write("jobs.toml", c.found+jobs))
			m.ok(err)
			ofJobs := m.warnings(WithJobFile(jobFile))
			path := m.write(projectFile, c.found)
			for _, got := range []string{ofJobs, m.warnings()} {
				if !strings.Contains(got, c.warning) || (got == "") != (c.warning == "") {
					t.Errorf("got %q, want %q", got, c.warning)
				}
			}
			if got := m.warnings(WithConfigFile(path)); got != "" {
				t.Errorf("a file that was named gives %q", got)
			}
		})
	}
}

func TestAFoundSettingThatIsOverriddenGivesNoWarning(t *testing.T) {
	m := newMachine(t)
	m.write(projectFile, "kms.keyring = 'keys'")
	t.Setenv("HOLONOMY_KMS_KEYRING", "mine")
	if got := m.warnings(); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestAPluginsSettingCannotReplaceAKey(t *testing.T) {
	m := newMachine(t)
	m.write(m.system, "locked = ['storage.endpoint']\nkms.provider = 'aws'\nkms.endpoint = 'https://kms.example'")
	m.refused(m.loadError(WithSetting("plugins.aws.settings.endpoint", "https://other.example")), "kms.endpoint")
	m.refused(m.loadError(WithSetting("plugins.aws.settings.storage.endpoint", "https://other.example")), "storage.endpoint")
	m.ok(m.loadError(WithSetting("plugins.vault.settings.endpoint", "https://other.example")))
}
