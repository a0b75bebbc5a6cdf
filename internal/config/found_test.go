package config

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
		"plugins.dir = '.'", "plugins.vault.path = './x'",
		"plugins.vault.env = ['LD_PRELOAD=x']", "plugins.vault.settings.token_file = '/x'",
	} {
		path := m.Write(projectFile, text)
		m.Refused(m.loadError(), "in the working directory")
		m.OK(m.loadError(withFile(path)))
	}
}

func TestAFoundFileDoesNotDropTheRegistryInSilence(t *testing.T) {
	m := newMachine(t)
	m.Write(UserFile("config.toml"), "policy.central_bucket = '/srv/registry'")
	m.Write(projectFile, "policy.central_bucket = ''")
	var warnings bytes.Buffer
	m.OK(m.loadError(withLogger(slog.New(slog.NewTextHandler(&warnings, nil)))))
	if !strings.Contains(warnings.String(), "replaces the policy.central_bucket") {
		t.Errorf("got %q", &warnings)
	}
}

// warnings loads the settings, and returns what was logged.
func (m *machine) warnings(opts ...option) string {
	var logged bytes.Buffer
	m.OK(m.loadError(append(opts, withLogger(slog.New(slog.NewTextHandler(&logged, nil))))...))
	return logged.String()
}

func TestAFoundFileDoesNotWeakenProtectionInSilence(t *testing.T) {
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
			m.Write(UserFile("config.toml"), c.own)
			doc, err := Decode("jobs.toml", []byte(c.found))
			m.OK(err)
			jobs, err := JobLayer(m.Write("jobs.toml", c.found), doc)
			m.OK(err)
			ofJobs := m.warnings(withJobs(jobs))
			path := m.Write(projectFile, c.found)
			for _, got := range []string{ofJobs, m.warnings()} {
				if !strings.Contains(got, c.warning) || (got == "") != (c.warning == "") {
					t.Errorf("got %q, want %q", got, c.warning)
				}
			}
			if got := m.warnings(withFile(path)); got != "" {
				t.Errorf("a file that was named gives %q", got)
			}
		})
	}
}

func TestAFoundSettingThatIsOverriddenGivesNoWarning(t *testing.T) {
	m := newMachine(t)
	m.Write(projectFile, "kms.keyring = 'keys'")
	t.Setenv("HOLONOMY_KMS_KEYRING", "mine")
	if got := m.warnings(); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestAPluginsSettingCannotReplaceAKey(t *testing.T) {
	m := newMachine(t)
	m.Write(m.System, "locked = ['storage.endpoint']\nkms.provider = 'aws'\nkms.endpoint = 'https://kms.example'")
	m.Refused(m.loadError(withSetting("plugins.aws.settings.endpoint", "https://other.example")), "kms.endpoint")
	m.Refused(m.loadError(withSetting("plugins.aws.settings.storage.endpoint", "https://other.example")),
		"storage.endpoint")
	m.OK(m.loadError(withSetting("plugins.vault.settings.endpoint", "https://other.example")))
}
