package gateway

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc/codes"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
)

const newcomer = `[{"id": 4, "country": "DE", "email": "secret4@d.example"}]`

func (s *site) register(dataset string) {
	must(s.engine.PublishContract(s.t.Context(), must(contract.Parse([]byte(peopleContract))), s.name(dataset)))
}

type upload struct {
	flight.FlightService_DoPutClient
}

// put sends rows, and leaves any refusal for the end of the call.
func (s *site) put(ctx context.Context, to *flight.FlightDescriptor, rows string, opts ...ipc.Option) upload {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
		{Name: "country", Type: arrow.BinaryTypes.String, Nullable: true},
		{Name: "email", Type: arrow.BinaryTypes.String, Nullable: true},
	}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
	ok(s.t, err)
	stream := must(s.client.DoPut(ctx))
	w := flight.NewRecordWriter(stream, append(opts, ipc.WithSchema(schema))...)
	w.SetFlightDescriptor(to)
	_ = w.Write(batch)
	return upload{stream}
}

// synced returns once the gateway has taken the rows.
func (u upload) synced() upload {
	_ = u.Send(&flight.FlightData{AppMetadata: []byte("sync")})
	must(u.Recv())
	return u
}

// end returns the last note, and the status.
func (u upload) end() (string, error) {
	_ = u.CloseSend()
	notes, err := all(u.Recv)
	if len(notes) == 0 {
		return "", err
	}
	return string(notes[len(notes)-1].AppMetadata), err
}

func (u upload) commit() (string, error) {
	_ = u.Send(&flight.FlightData{AppMetadata: []byte("commit")})
	return u.end()
}

func (s *site) files() (names []string) {
	ok(s.t, filepath.WalkDir(s.lake, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestAPutAppendsEncryptedRows(t *testing.T) {
	s := newSite(t)
	must(s.engine.ConvertTable(t.Context(), s.name("salaries"), app.TableOptions{}))
	for _, dataset := range []string{"people", "salaries", "fresh"} {
		s.register(dataset)
	}
	s.serve()
	for dataset, want := range map[string]string{
		"people":   `{"result":{"dataset":"people","rows":1}}`,
		"fresh":    `{"result":{"dataset":"fresh","rows":1}}`,
		"salaries": `{"result":{"dataset":"salaries","rows":1}}`,
	} {
		if got, err := s.put(s.as("loader"), path(dataset), newcomer).commit(); got != want || err != nil {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
		newRows := ticket(map[string]any{"source": dataset, "where": "id > 3"})
		s.wantRows(s.as("admin"), newRows, "4 DE secret4@d.example")
	}
	s.wantRows(s.as("admin"), `{"source": "people", "columns": ["id"]}`, "1", "2", "3", "4")
	for _, name := range s.files() {
		if strings.Contains(string(must(os.ReadFile(name))), "secret") {
			t.Errorf("%s has a value in plaintext", name)
		}
	}
}

func TestARefusedPutLeavesNothing(t *testing.T) {
	s := newSite(t)
	s.write("parted/day=1/a.parquet", peopleContract, people)
	s.write("one.parquet", peopleContract, people)
	s.write("drifted/a.parquet", `{"name": "old", "columns": [{"name": "id", "type": "string"}]}`, `{"id": "a"}`)
	s.write("Country=FR/a.parquet", peopleContract, people)
	for _, dataset := range []string{"people", "parted", "one.parquet", "absent.parquet", "drifted", "Country=FR"} {
		s.register(dataset)
	}
	s.opts.Datasets["french"] = s.name("Country=FR")
	t.Chdir(t.TempDir())
	ok(t, os.WriteFile(contract.FileName, []byte(peopleContract), 0o600))
	s.serve()
	before := len(s.files())
	loader := s.as("loader")
	huge := `[{"id": 1, "email": "` + strings.Repeat("x", maxMessage+1) + `"}]`
	for _, c := range []struct {
		end  func() (string, error)
		code codes.Code
		text string
	}{
		{s.put(s.as("analyst"), path("people"), newcomer).commit, codes.PermissionDenied, "may not write"},
		{s.put(s.as("analyst"), path("salaries"), newcomer).commit, codes.PermissionDenied, noSuchDataset},
		{s.put(loader, path(s.lake), newcomer).commit, codes.PermissionDenied, noSuchDataset},
		{s.put(loader, path("salaries"), newcomer).commit, codes.InvalidArgument, "no contract is registered"},
		{s.put(loader, path("parted"), newcomer).commit, codes.InvalidArgument, "a partitioned directory"},
		{s.put(loader, path("french"), newcomer).commit, codes.InvalidArgument, "one partition of another"},
		{s.put(loader, path("drifted"), newcomer).commit, codes.InvalidArgument, `column "id" has types`},
		{s.put(loader, path("one.parquet"), newcomer).commit, codes.InvalidArgument, "one file"},
		{s.put(loader, path("absent.parquet"), newcomer).commit, codes.InvalidArgument, "one file"},
		{s.put(loader, command(`{"contract": "{}"}`), newcomer).commit, codes.InvalidArgument, "takes no"},
		{s.put(loader, nil, newcomer).commit, codes.InvalidArgument, "a descriptor is"},
		{s.put(loader, path("people"), `[{"email": "secret"}]`).commit, codes.InvalidArgument, `column "id"`},
		{s.put(loader, path("people"), newcomer).end, codes.Aborted, "no commit message"},
		{s.put(loader, path("people"), huge, ipc.WithZstd()).commit, codes.InvalidArgument, "smaller batches"},
		{s.put(loader, path("people"), huge).commit, codes.ResourceExhausted, "larger than max"},
	} {
		_, err := c.end()
		s.wantRefusal(err, c.code, c.text)
	}
	ctx, hangUp := context.WithCancel(loader)
	s.put(ctx, path("people"), newcomer).synced()
	hangUp()
	eventually(t, "all calls have ended", func() bool { return s.callsInProgress() == 0 })
	if after := s.files(); len(after) != before {
		t.Errorf("the lake has %q", after)
	}
}

func TestAPutDoesNotTellWhoHasBeenErased(t *testing.T) {
	s := newSite(t)
	s.register("people")
	erasure := app.EraseOptions{Where: "email = 'secret4@d.example'", Suppress: true}
	must(s.engine.Erase(t.Context(), s.name("people"), erasure))
	s.serve()
	got, err := s.put(s.as("loader"), path("people"), newcomer).commit()
	if err != nil || got != `{"result":{"dataset":"people","rows":1}}` {
		t.Errorf("got %s and %v", got, err)
	}
	s.wantRows(s.as("admin"), `{"source": "people", "columns": ["id"]}`, "1", "2", "3")
}

func TestAPartitionValueThatATableCannotHoldIsRefusedWhoeverHasBeenErased(t *testing.T) {
	s := newSite(t)
	const byCountry = `{"name": "people", "columns": [
		{"name": "id", "type": "int64", "required": true}, {"name": "email", "type": "string", "tags": ["pii"]}]}`
	s.write("parted/country=DE/a.parquet", byCountry, `{"id": 1, "email": "secret1@a.example"}`)
	must(s.engine.ConvertTable(t.Context(), s.name("parted"), app.TableOptions{}))
	s.register("parted")
	must(s.engine.Erase(t.Context(), s.name("parted"), app.EraseOptions{Where: "id = 5", Suppress: true}))
	s.serve()
	for _, id := range []string{"4", "5"} {
		for country, want := range map[string]string{"": "the empty string", strings.Repeat("secret", 50): "too long"} {
			rows := `[{"id": ` + id + `, "country": "` + country + `"}]`
			_, err := s.put(s.as("loader"), path("parted"), rows).commit()
			s.wantRefusal(err, codes.InvalidArgument, want)
		}
	}
	if strings.Contains(s.audit.String()+s.log.String(), "secret") {
		t.Error("a value is in a log")
	}
	must(s.put(s.as("loader"), path("parted"), newcomer).commit())
	s.wantRows(s.as("admin"), `{"source": "parted", "columns": ["id"], "where": "id > 1"}`, "4")
}

func TestADirectoryTakesTheContractThatItWasWrittenWith(t *testing.T) {
	s := newSite(t)
	columns := `{"name": "id", "type": "int64"}, {"name": "country", "type": "string"},
		{"name": "email", "type": "string", "tags": ["pii"]}`
	for i, name := range []string{"timestamp_s", "date64", "time_s", "duration_s", "uint64", "decimal(9,2)"} {
		columns += fmt.Sprintf(`, {"name": "c%d", "type": %q}`, i, name)
	}
	text := `{"name": "typed", "columns": [` + columns + `]}`
	s.write("typed/a.parquet", text, people)
	must(s.engine.PublishContract(t.Context(), must(contract.Parse([]byte(text))), s.name("typed")))
	s.serve()
	must(s.put(s.as("loader"), path("typed"), newcomer).commit())
	s.wantRows(s.as("admin"), `{"source": "typed", "columns": ["id"]}`, "1", "2", "3", "4")
}

func TestAPutThatOutgrowsTheMemoryIsEnded(t *testing.T) {
	s := newSite(t)
	s.register("people")
	s.opts.Memory = 100 << 20
	s.serve()
	_, err := s.put(s.as("loader"), path("people"), `[{"id": 1, "email": "`+strings.Repeat("x", 8<<20)+`"}]`).commit()
	s.wantRefusal(err, codes.ResourceExhausted, "more memory")
	s.wantRows(s.as("admin"), `{"source": "people", "columns": ["id"]}`, "1", "2", "3")
}

func TestAPutsKeysCountAsItsMemory(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64}}, nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for id := range int64(300_000) {
		builder.Field(0).(*array.Int64Builder).Append(id)
	}
	rows := builder.NewRecordBatch()
	s := newSite(t)
	s.opts.Memory = 100 << 20
	s.serve()
	putUnder := func(dataset string, primaryKey ...string) error {
		rules := must(contract.Parse([]byte(peopleContract)))
		rules.PrimaryKey = primaryKey
		must(s.engine.PublishContract(t.Context(), rules, s.name(dataset)))
		stream := must(s.client.DoPut(s.as("loader")))
		w := flight.NewRecordWriter(stream, ipc.WithSchema(schema))
		w.SetFlightDescriptor(path(dataset))
		_ = w.Write(rows)
		_, err := upload{stream}.commit()
		return err
	}
	s.wantRefusal(putUnder("people", "id"), codes.ResourceExhausted, "more memory")
	ok(t, putUnder("people"))
}
