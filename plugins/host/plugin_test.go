package host_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/holonomy-go/holonomy/adapters/kms/local"
	"github.com/holonomy-go/holonomy/adapters/registry/bucket"
	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/plugins"
	"github.com/holonomy-go/holonomy/plugins/host"
	"github.com/holonomy-go/holonomy/ports"
)

// TestMain runs this binary as a plugin, or as a host, if TEST_ROLE says so.
func TestMain(m *testing.M) {
	switch os.Getenv("TEST_ROLE") {
	case "plugin":
		plugins.Serve(testPlugin)
	case "older handshake":
		_ = os.Unsetenv("HOLONOMY_PLUGIN_CERT_FILE")
		plugins.Serve(testPlugin)
	case "capable":
		testPlugin.Storage = func(context.Context, plugins.Settings) (ports.ObjectStore, error) {
			return versionedStore{file.New()}, nil
		}
		plugins.Serve(testPlugin)
	case "future":
		fmt.Println("1|99|unix|/nowhere|grpc|")
		time.Sleep(time.Hour)
	case "silent":
		time.Sleep(time.Hour)
	case "broken":
		fmt.Fprintln(os.Stderr, "cannot load libacme")
		os.Exit(3)
	case "host":
		holdAnUpload(os.Args[1])
	}
	goleak.VerifyTestMain(m)
}

var testPlugin = plugins.Plugin{
	Name: "test", Version: "1.2.3", Settings: map[string]string{"dir": "where the keys and the registry are"},
	KMS: func(_ context.Context, s plugins.Settings) (ports.KMS, error) {
		return moodyKMS{local.New(filepath.Join(s["dir"], "keys"), nil)}, nil
	},
	Storage: func(context.Context, plugins.Settings) (ports.ObjectStore, error) { return moodyStore{file.New()}, nil },
	Registry: func(_ context.Context, s plugins.Settings) (ports.Registry, error) {
		return bucket.New(file.New(), location(s["dir"])), nil
	},
}

var kinds = []error{ports.ErrNotFound, ports.ErrExists, ports.ErrChanged, ports.ErrDenied, ports.ErrThrottled, ports.ErrUnavailable, ports.ErrInvalid, ports.ErrCorrupt}

// A moodyKMS takes some key ids as orders.
type moodyKMS struct{ ports.KMS }

func (k moodyKMS) Wrap(ctx context.Context, keyID string, key []byte, bound ports.KeyContext) (string, error) {
	switch keyID {
	case "panic":
		fmt.Fprintln(os.Stderr, "last words")
		panic("out of luck")
	case "hang":
		select {}
	case "deadline":
		_, ok := ctx.Deadline()
		return fmt.Sprint(ok), nil
	case "pid":
		return fmt.Sprint(os.Getpid()), nil
	case "environment":
		return strings.Join(os.Environ(), "\n"), nil
	case "stdin":
		text, err := io.ReadAll(os.Stdin)
		return string(text), err
	}
	for _, kind := range kinds {
		if keyID == kind.Error() {
			return "", ports.Errorf(kind, "as ordered")
		}
	}
	return k.KMS.Wrap(ctx, keyID, key, bound)
}

// A moodyStore takes the names "dies" and "waits" as orders for their commits, and some others
// as orders for writes and reads.
type moodyStore struct{ ports.ObjectStore }

type moodyUpload struct {
	ports.Upload
	ctx  context.Context
	name string
}

func (s moodyStore) Create(ctx context.Context, at ports.Location, opts ports.CreateOptions) (ports.Upload, error) {
	u, err := s.ObjectStore.Create(ctx, at, opts)
	return moodyUpload{u, ctx, filepath.Base(at.FilePath())}, err
}

func (s moodyStore) ReadRange(ctx context.Context, at ports.Location, version string, offset int64, p []byte) error {
	switch filepath.Base(at.FilePath()) {
	case "read dies":
		os.Exit(3)
	case "read is denied":
		return ports.Errorf(ports.ErrDenied, "as ordered")
	}
	return s.ObjectStore.ReadRange(ctx, at, version, offset, p)
}

func (u moodyUpload) Write(p []byte) (int, error) {
	switch u.name {
	case "write dies":
		os.Exit(3)
	case "write is denied":
		return 0, ports.Errorf(ports.ErrDenied, "as ordered")
	case "write waits":
		<-u.ctx.Done()
	}
	return u.Upload.Write(p)
}

func (u moodyUpload) Commit() error {
	err := u.Upload.Commit()
	switch u.name {
	case "dies":
		os.Exit(3)
	case "waits":
		<-u.ctx.Done()
	}
	return err
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func location(path string) ports.Location { return must(ports.ParseLocation(path, "")) }

func options(role, dir string) host.Options {
	return host.Options{
		Name: "test", Path: must(os.Executable()), Settings: map[string]string{"dir": dir},
		Env: []string{"TEST_ROLE=" + role, "GORACE=atexit_sleep_ms=0"},
	}
}

func open(t *testing.T, opts host.Options) *host.Plugin {
	p := host.New(opts)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func order(ctx context.Context, p *host.Plugin, what string) (string, error) {
	return p.KMS().Wrap(ctx, what, make([]byte, 32), ports.KeyContext{})
}

// holdAnUpload prints its plugin's process id and what that read of stdin, and waits to be killed.
func holdAnUpload(dir string) {
	ctx, p := context.Background(), host.New(options("plugin", dir))
	must(must(p.Storage().Create(ctx, location(filepath.Join(dir, "f")), ports.CreateOptions{})).Write([]byte("half")))
	fmt.Printf("%s %q\n", must(order(ctx, p, "pid")), must(order(ctx, p, "stdin")))
	time.Sleep(time.Hour)
}
