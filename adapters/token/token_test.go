package token

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/ports"
)

var _ ports.TokenSource = (*Source)(nil)

func write(t *testing.T, name, content string) string {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestEachCallReadsAgain(t *testing.T) {
	name := filepath.Join(t.TempDir(), "token")
	fromFile, fromVariable := New(name), New("")
	for _, variable := range []string{"", "v.1.x", "v.2.x"} {
		t.Setenv("HOLONOMY_JWT", variable+"\n")
		write(t, name, "\ufefffile"+variable+"\r\n")
		for source, want := range map[*Source]string{fromFile: "file" + variable, fromVariable: variable} {
			if got, err := source.Token(t.Context()); got != want || err != nil {
				t.Errorf("got %q, %v, want %q", got, err, want)
			}
		}
	}
}

func TestAFileMayBeUTF16(t *testing.T) {
	name := write(t, filepath.Join(t.TempDir(), "token"), "\xff\xfea\x00\r\x00\n\x00")
	if got, err := New(name).Token(t.Context()); got != "a" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnUnusableFileIsAnError(t *testing.T) {
	t.Setenv("HOLONOMY_JWT", "fallback")
	dir := t.TempDir()
	for _, name := range []string{
		dir,
		filepath.Join(dir, "none"),
		filepath.Join(dir, "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.SECRET"),
		write(t, filepath.Join(dir, "empty"), " \n"),
		write(t, filepath.Join(dir, "unmarked-utf16"), "a\x00"),
		write(t, filepath.Join(dir, "broken-utf16"), "\xff\xfe\x00\xd8"),
		write(t, filepath.Join(dir, "large"), strings.Repeat("SECRET", maxBytes)),
	} {
		got, err := New(name).Token(t.Context())
		if got != "" || !errors.Is(err, ports.ErrInvalid) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %.20q, %v", name, got, err)
		}
	}
}
