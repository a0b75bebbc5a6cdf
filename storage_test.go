package holonomy

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holonomy-go/holonomy/internal/testenv"
	"github.com/holonomy-go/holonomy/ports"
)

func TestMain(m *testing.M) { os.Exit(testenv.Run(m)) }

func TestARemoteRegistryIsCached(t *testing.T) {
	m := newMachine(t)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, "<Error><Code>NoSuchKey</Code></Error>")
	}))
	defer server.Close()
	for place, key := range map[string]string{"acme": "storage.endpoint", "r2://acme": "storage.r2_endpoint", server.URL + "/acme": "storage.endpoint"} {
		c := m.configure(WithSetting("policy.central_bucket", place), WithSetting(key, server.URL))
		for range 2 {
			if _, err := c.Registry.Policy(t.Context()); !errors.Is(err, ports.ErrNotFound) {
				t.Errorf("%s: got %v", place, err)
			}
		}
		if n := requests.Swap(0); n != 1 {
			t.Errorf("%s: %d requests", place, n)
		}
		m.OK(c.OnClose())
	}
}

func TestStorageValues(t *testing.T) {
	m := newMachine(t)
	account := strings.Repeat("0f", 16)
	m.shows(Setting{"storage.r2_endpoint", "https://" + account + ".r2.cloudflarestorage.com", "option", false}, WithSetting("storage.r2_endpoint", account))
	m.Write(".holonomy.toml", "[read]\nmax_requests = 8\n")
	if got := m.configure().MaxRequests; got != 8 {
		t.Errorf("got %d", got)
	}
}
