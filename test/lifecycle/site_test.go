package lifecycle

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/adapters/audit"
	"github.com/holonomy-go/holonomy/adapters/kms/local"
	"github.com/holonomy-go/holonomy/adapters/oidc"
	"github.com/holonomy-go/holonomy/adapters/registry/bucket"
	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/oidctest"
	"github.com/holonomy-go/holonomy/ports"
)

const tableName = "people"

const policyText = `{"version": "1.0", "principals": {
	"admin": {"tag_masks": {"*": "PLAINTEXT"}},
	"analyst": {"tag_masks": {"*": "PLAINTEXT"}, "column_masks": {"email": "EMAIL_DOMAIN"},
		"global_row_filters": ["country = 'DE'"]}}}`

// A site is a table, with its landing directory, quarantine, keys, registry and issuer.
type site struct {
	*testing.T
	dir, table, quarantine string
	issuer                 *oidctest.Server
	// config is what a process starts with today.
	config app.Config
	// admin meets no fault. Nor does inspector, which has every key and no rules.
	admin, inspector *app.Engine
}

func newSite(t *testing.T) *site {
	s := &site{T: t, dir: t.TempDir(), issuer: oidctest.New()}
	t.Cleanup(s.issuer.Close)
	s.table = filepath.Join(s.dir, "lake", tableName)
	s.quarantine = filepath.Join(s.dir, "lake", "bad")
	s.config = app.Config{
		KMS: local.New(filepath.Join(s.dir, "keys"), nil), KeyID: "key-0", HashSecret: []byte("0123456789abcdef"),
		Audit: audit.NewStream(io.Discard), Compression: "none",
	}
	s.inspector = s.lastingEngine(file.New())
	s.config.Registry = bucket.New(file.New(), must(ports.ParseLocation("registry", s.dir)))
	s.config.Verifier = oidc.NewVerifier(oidc.Config{Issuer: s.issuer.URL, Audience: oidctest.Audience})
	s.config.Tokens = fixedToken(s.token("admin"))
	s.admin = s.lastingEngine(file.New())
	s.ok(s.admin.PublishPolicy(t.Context(), must(policy.Parse([]byte(policyText)))))
	s.ok(os.Mkdir(filepath.Join(s.dir, "landing"), 0o700))
	s.publishContract(0)
	return s
}

func (s *site) lastingEngine(store ports.ObjectStore) *app.Engine {
	engine := s.newEngine(store, time.Now)
	s.Cleanup(func() { s.ok(engine.Close()) })
	return engine
}

func (s *site) newEngine(store ports.ObjectStore, clock func() time.Time) *app.Engine {
	config := s.config
	config.Stores = map[string]ports.ObjectStore{"file": store}
	config.Now = clock
	return must(app.New(config))
}

type fixedToken string

func (f fixedToken) Token(context.Context) (string, error) { return string(f), nil }

func (s *site) token(principal string) string {
	expiry := time.Now().AddDate(1, 0, 0).Unix()
	return s.issuer.Token("ES256", oidctest.Claims{"sub": principal, "groups": nil, "exp": expiry})
}

var columns = append([]string{"id", "country", "email", "name", "amount"}, notes...)

func (s *site) publishContract(sensitiveNotes int) {
	text := `{"name": "people", "columns": [{"name": "id", "type": "int64"}, {"name": "country", "type": "string"},
		{"name": "email", "type": "string", "tags": ["pii"]}, {"name": "name", "type": "string"},
		{"name": "amount", "type": "int64", "range": {"min": 0}}`
	for i, note := range notes {
		text += fmt.Sprintf(`, {"name": %q, "type": "string", "encrypt": %t}`, note, i < sensitiveNotes)
	}
	_, err := s.admin.PublishContract(s.Context(), must(contract.Parse([]byte(text+"]}"))), s.table)
	s.ok(err)
}

// land puts an edition in the landing directory, or with nil takes the source away.
func (s *site) land(source int, e *edition) {
	name := filepath.Join(s.dir, "landing", fmt.Sprintf("%d.csv", source))
	s.ok(os.RemoveAll(name))
	if e == nil {
		return
	}
	text := strings.Join(columns, ",") + "\n"
	for _, r := range e.rows {
		text += strings.Join(r.cells(), ",") + "\n"
	}
	s.ok(os.WriteFile(name, []byte(text), 0o600))
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
