package config

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/holonomy-go/holonomy/internal/config/configtest"
	"github.com/holonomy-go/holonomy/ports"
)

type machine struct{ configtest.Machine }

func newMachine(t *testing.T) machine { return machine{configtest.NewMachine(t)} }

type option func(*Sources)

func withSetting(key, value string) option  { return func(s *Sources) { s.Options[key] = value } }
func withFile(path string) option           { return func(s *Sources) { s.File = path } }
func withLogger(logger *slog.Logger) option { return func(s *Sources) { s.Logger = logger } }
func withJobs(jobs Layer) option            { return func(s *Sources) { s.Jobs = jobs } }

func (m machine) settings(opts ...option) ([]Setting, error) {
	sources := Sources{SystemFile: m.System, Options: map[string]string{}}
	for _, opt := range opts {
		opt(&sources)
	}
	c, err := Load(sources)
	if err != nil {
		return nil, err
	}
	return c.Settings(), nil
}

func (m machine) loadError(opts ...option) error {
	_, err := m.settings(opts...)
	return err
}

func (m machine) shows(want Setting, opts ...option) {
	m.Helper()
	list, err := m.settings(opts...)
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

func TestEachSourceBeatsThoseBelow(t *testing.T) {
	m := newMachine(t)
	wins := func(value, source string, opts ...option) {
		t.Helper()
		m.shows(Setting{"kms.key_id", value, source, false}, opts...)
		m.shows(Setting{"kms.footer_key_id", value, "default", false}, opts...)
	}
	wins("default", "default")
	wins("system", m.Write(m.System, "kms.key_id = 'system'\nwrite.compression = 'ZSTD'"))
	wins("user", m.Write(UserFile("config.toml"), "[kms]\nkey_id = 'user'\n[audit]"))
	project := m.Write(projectFile, "kms.key_id = 'project'\nkms.cache_ttl = '1h'")
	t.Setenv("HOLONOMY_KMS_KEY_ID", "")
	wins("project", project)
	named := m.Write("named.YML", "kms:\n  key_id: named\naudit:\n")
	wins("named", named, withFile("named.YML"))
	m.shows(Setting{"kms.cache_ttl", "15m", "default", false}, withFile(named))
	t.Setenv("HOLONOMY_KMS_KEY_ID", "variable")
	wins("variable", "HOLONOMY_KMS_KEY_ID", withFile(named))
	wins("option", "option", withSetting("kms.key_id", "option"))
	wins("default", "default", withSetting("kms.key_id", ""))

	m.shows(Setting{"write.compression", "zstd", m.System, false})
	t.Setenv("HOLONOMY_KMS_PROVIDER", "aws")
	m.shows(Setting{"kms.key_id", "", "default", false}, withSetting("kms.key_id", ""))
}

func TestFilesSavedOnWindows(t *testing.T) {
	m := newMachine(t)
	for name, text := range map[string]string{
		"a.toml": "[kms]\r\nkey_id = 'clé'\r\nbind_context = false\r\n",
		"a.yaml": "kms:\r\n  key_id: clé\r\nkms.bind_context: false\r\n",
	} {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		m.OK(err)
		for _, content := range []string{text, "\ufeff" + text, utf16} {
			path := m.Write(name, content)
			m.shows(Setting{"kms.key_id", "clé", path, false}, withFile(name))
			m.shows(Setting{"kms.bind_context", "false", path, false}, withFile(name))
		}
	}
}

func TestPathsStartAtTheirFile(t *testing.T) {
	m := newMachine(t)
	path := m.Write("conf/a.toml", "kms.keyring = 'keys'\naudit.file = '-'\n"+
		"policy.central_bucket = '../gov'\nauth.credential_file = '~/token'")
	for key, want := range map[string]string{
		"kms.keyring": filepath.Join(m.Work, "conf", "keys"), "audit.file": "-",
		"policy.central_bucket": filepath.Join(m.Work, "gov"),
		"auth.credential_file":  filepath.Join(m.Root, "home", "token"),
	} {
		m.shows(Setting{key, want, path, false}, withFile("conf/a.toml"))
	}
	m.shows(Setting{"kms.keyring", filepath.Join(m.Work, "keys"), "option", false},
		withFile(path), withSetting("kms.keyring", "keys"))
}

var badFiles = []struct{ name, content, want string }{
	{"a.toml", "[kms]\nkeyid = 'a'", `unknown key "kms.keyid"; did you mean "kms.key_id"?`},
	{"a.toml", "central_bucket = 'a'", `did you mean "policy.central_bucket"?`},
	{"a.toml", "[kms]\ncompression = 'zstd'", `did you mean "write.compression"?`},
	{"a.toml", "[KMS]\nprovider = 'local'", `did you mean "kms.provider"?`},
	{"a.toml", "[polcy]", `unknown key "polcy"`},
	{"a.toml", "kms = 'aws'", `unknown key "kms"`},
	{"a.toml", "\n\nkms.key_id = ", "line 3"},
	{"a.toml", `kms.keyring = "C:\Users\a"`, "single quotes"},
	{"a.toml", "kms.cache_ttl = 900", "in quotes"},
	{"a.toml", "locked = ['kms.provider']", "only the system's file"},
	{"a.toml", "locked = 'kms.provider'", "a list of keys"},
	{"a.toml", "locked = ['kms.provder']", `did you mean "kms.provider"?`},
	{"a.toml", "[kms]\nlocked = ['kms.provider']", "top of the file"},
	{"a.yaml", "kms:\n  key_id: 0123", "in quotes"},
	{"a.yaml", "kms:\n  key_id:", "in quotes"},
	{"a.yaml", "kms:\n  key_id: a\nkms.key_id: b", "twice"},
	{"a.yaml", "kms:\n  key_id: a\n  key_id: b", "already defined"},
	{"a.yaml", "- a", "line 1"},
	{"a.yaml", "jobs: [{name: a}]", "this is a job file"},
}

func TestBadFiles(t *testing.T) {
	m := newMachine(t)
	for _, tc := range badFiles {
		path := m.Write(tc.name, tc.content)
		m.Refused(m.loadError(withFile(tc.name)), path, tc.want)
	}
	m.Refused(m.loadError(withFile("none.toml")), "none.toml")
	m.OK(os.Mkdir(projectFile, 0o700))
	m.Refused(m.loadError(), projectFile)
}

func TestBadValues(t *testing.T) {
	m := newMachine(t)
	for key, values := range map[string][]string{
		"kms.provider":         {"../bin/SECRET"},
		"kms.endpoint":         {"user:SECRET@host", "https://user:SECRET%@host"},
		"kms.keyring":          {"s3://SECRET/keys"},
		"kms.cache_ttl":        {"15", "0", "-1m"},
		"kms.bind_context":     {"maybe"},
		"encryption.footer":    {"true"},
		"write.compression":    {"lz4"},
		"write.row_group_size": {"64", "1B", "2GiB", "9999999999GiB", "1.5MiB", "64 parsecs"},
		"policy.public_key":    {"SECRET", strings.Repeat("ab", 64)},
		"policy.central_bucket": {
			"s3://a:SECRET@b", "s3://a:SECRET/../x@b", "https://h/b?sig=SECRET", "s3://", "no/such",
			"abfss://box:SECRET@h/a", "abfss://box@h/a?sig=SECRET",
		},
		"read.max_requests":   {"0", "many", "10001"},
		"storage.endpoint":    {"host:9000", "ftp://host", "https://user:SECRET@host", "https://host/?sig=SECRET"},
		"storage.r2_endpoint": {"SECRET", strings.Repeat("a", 31)},
		"storage.part_size":   {"5MB", "2GiB"},
		"storage.sse":         {"kms"},
		"write.encodings":     {"plain"},
		"kms.keyid":           {"a"},
	} {
		for _, value := range values {
			m.Refused(m.loadError(withSetting(key, value)), key, "option")
		}
	}
}

func TestABucketIsNeverTakenForADirectory(t *testing.T) {
	m := newMachine(t)
	m.Write("gov/rules/x", "")
	for text, want := range map[string]string{
		"acme": "s3://acme/", "s3://gov/x": "s3://gov/x", m.Root: m.Root, ".": m.Work,
		"./gov": filepath.Join(m.Work, "gov"), "./new": filepath.Join(m.Work, "new"),
		"gov/rules": filepath.Join(m.Work, "gov", "rules"),
	} {
		m.shows(Setting{"policy.central_bucket", want, "option", false}, withSetting("policy.central_bucket", text))
	}
	m.Refused(m.loadError(withSetting("policy.central_bucket", "gov")), "a directory or a bucket")
}

func TestSettingsHideSecrets(t *testing.T) {
	m := newMachine(t)
	for value, want := range map[string]string{
		"https://host/path":                  "https://host/path",
		"https://SECRET@host":                "https://***@host",
		"https://u:SEC@RET@host/p?t=SECRET":  "https://***@host/p?***",
		"https://host/#SECRET":               "https://host/#***",
		"https://host/?user=a@b&code=SECRET": "https://***",
	} {
		m.shows(Setting{"kms.endpoint", want, "option", false}, withSetting("kms.endpoint", value))
	}
	const token = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.SECRET"
	t.Setenv("HOLONOMY_JWT", token)
	t.Setenv("HOLONOMY_CREDENTIAL_FILE", token)
	if list, err := m.settings(); err != nil || strings.Contains(fmt.Sprint(list), "SECRET") {
		t.Errorf("got %v, %v", list, err)
	}
}

func TestMistypedVariables(t *testing.T) {
	m := newMachine(t)
	for _, name := range []string{"POLICY_BUCKT", "POLICY_CENTRAL_BUCKET", "JWT", "KMS_KEY_ID", "SOMETHING_ELSE"} {
		t.Setenv("HOLONOMY_"+name, "SECRET")
	}
	var log bytes.Buffer
	m.OK(m.loadError(withLogger(slog.New(slog.NewTextHandler(&log, nil)))))
	s := log.String()
	if strings.Count(s, "\n") != 2 || strings.Count(s, "mean HOLONOMY_POLICY_BUCKET?") != 2 ||
		strings.Contains(s, "SECRET") {
		t.Errorf("got %s", s)
	}
}

func TestTheManualListsEveryKey(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference/configuration.md")
	for _, k := range keys {
		if row := fmt.Sprintf("| `%s` | `%s` |", k.name, k.variable); !bytes.Contains(manual, []byte(row)) {
			t.Errorf("the manual lacks %s (%v)", row, err)
		}
	}
}

func FuzzParseFile(f *testing.F) {
	for _, tc := range badFiles {
		f.Add(tc.name == "a.yaml", []byte(tc.content))
	}
	f.Fuzz(func(t *testing.T, isYAML bool, data []byte) {
		l, _, err := parseFile(map[bool]string{false: "a.toml", true: "a.yaml"}[isYAML], data)
		if err != nil && !errors.Is(err, ports.ErrInvalid) {
			t.Error(err)
		}
		for name := range l.values {
			if err := checkKey(name, ""); err != nil {
				t.Error(err)
			}
		}
	})
}

func FuzzValues(f *testing.F) {
	for _, text := range []string{"64 MiB", "1h", "TRUE", "https://a:b@c/?d", "./x", "acme", "Zstd"} {
		f.Add(text)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if text == "" {
			return
		}
		for _, k := range keys {
			if k.parse == nil {
				continue
			}
			if once, err := k.parse(text, dir); err == nil {
				if twice, err := k.parse(once, dir); err != nil || twice != once {
					t.Errorf("%s: %q gave %q, and then %q, %v", k.name, text, once, twice, err)
				}
			}
		}
		if shown := redact("https://u:" + text + "SECRET@h/?t=" + text + "SECRET"); strings.Contains(shown, "SECRET") {
			t.Errorf("%q is shown", shown)
		}
	})
}
