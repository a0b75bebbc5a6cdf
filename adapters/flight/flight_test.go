package flight_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/holonomy-go/holonomy/adapters/audit"
	"github.com/holonomy-go/holonomy/adapters/flight"
	"github.com/holonomy-go/holonomy/adapters/kms/local"
	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// start returns a client, and a function that stops the server and waits for it.
func start(t *testing.T) (arrowflight.FlightServiceClient, func()) {
	return serve(t, newEngine(t))
}

func newEngine(t *testing.T) *app.Engine { return newEngineOn(t, file.New()) }

func newEngineOn(t *testing.T, store ports.ObjectStore) *app.Engine {
	return must(app.New(app.Config{
		KMS: local.New(t.TempDir(), nil), KeyID: "k", Stores: map[string]ports.ObjectStore{"file": store},
		Audit: audit.NewStream(io.Discard), HashSecret: []byte("0123456789abcdef"),
	}))
}

// serve closes the Engine when the test ends.
func serve(t *testing.T, engine *app.Engine) (arrowflight.FlightServiceClient, func()) {
	listener, served := bufconn.Listen(1<<20), make(chan struct{})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer close(served)
		if err := flight.Serve(ctx, engine, listener); err != nil {
			t.Error(err)
		}
	}()
	connection := must(grpc.NewClient("passthrough:", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return listener.Dial() })))
	stop := func() { cancel(); <-served }
	t.Cleanup(func() { stop(); _, _ = connection.Close(), engine.Close() })
	return arrowflight.NewFlightServiceClient(connection), stop
}

// put sends one row, and waits until the server has taken it.
func put(t *testing.T, client arrowflight.FlightServiceClient, dir string) arrowflight.FlightService_DoPutClient {
	schema := arrow.NewSchema([]arrow.Field{{Name: "email", Type: arrow.BinaryTypes.String}}, nil)
	batch, _, _ := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"email": "a@b"}]`))
	stream := must(client.DoPut(t.Context()))
	w := arrowflight.NewRecordWriter(stream, ipc.WithSchema(schema))
	w.SetFlightDescriptor(&arrowflight.FlightDescriptor{Type: arrowflight.DescriptorCMD, Cmd: must(json.Marshal(map[string]string{
		"dir": dir, "target": "a.parquet", "contract": `{"name": "c", "columns": [{"name": "email", "type": "string", "tags": ["pii"]}]}`,
	}))})
	if err := errors.Join(w.Write(batch), stream.Send(&arrowflight.FlightData{AppMetadata: []byte("sync")})); err != nil || string(must(stream.Recv()).AppMetadata) != "{}" {
		t.Fatal("the batch was not taken:", err)
	}
	return stream
}

func TestOnlyACommitMessageCommits(t *testing.T) {
	for name, c := range map[string]struct {
		last *arrowflight.FlightData
		want codes.Code
	}{
		"commit":           {&arrowflight.FlightData{AppMetadata: []byte("commit")}, codes.OK},
		"a plain end":      {&arrowflight.FlightData{}, codes.Aborted},
		"a mistyped word":  {&arrowflight.FlightData{AppMetadata: []byte("Commit")}, codes.InvalidArgument},
		"garbage":          {&arrowflight.FlightData{DataHeader: []byte("garbage")}, codes.InvalidArgument},
		"commit with data": {&arrowflight.FlightData{DataHeader: []byte("x"), AppMetadata: []byte("commit")}, codes.InvalidArgument},
	} {
		client, _ := start(t)
		dir := t.TempDir()
		stream := put(t, client, dir)
		_, _ = stream.Send(c.last), stream.CloseSend()
		must(stream.Recv())
		_, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			err = nil
		}
		if files := must(os.ReadDir(dir)); status.Code(err) != c.want || (len(files) > 0) != (c.want == codes.OK) {
			t.Errorf("%s: got %v and %v", name, err, files)
		}
		if c.want == codes.OK {
			ticket := must(json.Marshal(map[string]string{"dir": dir, "source": "a.parquet"}))
			rows := must(arrowflight.NewRecordReader(must(client.DoGet(t.Context(), &arrowflight.Ticket{Ticket: ticket}))))
			if !rows.Next() || rows.RecordBatch().Column(0).ValueStr(0) != "a@b" {
				t.Error("the row did not come back:", rows.Err())
			}
		}
	}
}

func TestStoppingAbortsOpenWrites(t *testing.T) {
	client, stop := start(t)
	dir := t.TempDir()
	put(t, client, dir)
	if stop(); len(must(os.ReadDir(dir))) > 0 {
		t.Error("a file is left")
	}
}

func TestAnUnknownFieldIsRefused(t *testing.T) {
	client, _ := start(t)
	_, err := must(client.DoGet(t.Context(), &arrowflight.Ticket{Ticket: []byte(`{"source": "a", "were": "id = 1"}`)})).Recv()
	if status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), "were") {
		t.Error(err)
	}
}
