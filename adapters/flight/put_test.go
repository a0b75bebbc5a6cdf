package flight_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

type recording []*arrowflight.FlightData

func (r *recording) Send(data *arrowflight.FlightData) error {
	kept := &arrowflight.FlightData{DataHeader: bytes.Clone(data.DataHeader), DataBody: bytes.Clone(data.DataBody)}
	*r = append(*r, kept)
	return nil
}

// The places of the messages that [messages] returns.
const schemaMessage, dictionaryMessage, batchMessage = 0, 1, 2

func messages(t *testing.T, opts ...ipc.Option) recording {
	tier := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
	schema := arrow.NewSchema([]arrow.Field{{Name: "tier", Type: tier}}, nil)
	rows := strings.NewReader(`[{"tier": "SECRET"}, {"tier": "free"}]`)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, rows)
	var sent recording
	w := arrowflight.NewRecordWriter(&sent, append(opts, ipc.WithSchema(schema))...)
	if err := errors.Join(err, w.Write(batch), w.Close()); err != nil {
		t.Fatal(err)
	}
	return sent
}

// commit sends the messages, and returns how the call ended.
func commit(t *testing.T, client arrowflight.FlightServiceClient, dir string, sent recording) error {
	stream := must(client.DoPut(t.Context()))
	request := must(json.Marshal(map[string]string{
		"dir": dir, "target": "a.parquet", "contract": `{"name": "c", "columns": [{"name": "tier", "type": "string"}]}`,
	}))
	first := &arrowflight.FlightData{FlightDescriptor: &arrowflight.FlightDescriptor{Cmd: request}}
	for _, data := range slices.Concat(recording{first}, sent, recording{{AppMetadata: []byte("commit")}}) {
		_ = stream.Send(data) // Recv has the reason
	}
	for {
		if _, err := stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func TestCompressedDictionariesAndNewSchemasAreTaken(t *testing.T) {
	client, _ := start(t)
	dir := t.TempDir()
	if err := commit(t, client, dir, slices.Concat(messages(t, ipc.WithZstd()), messages(t))); err != nil {
		t.Fatal(err)
	}
	ticket := must(json.Marshal(map[string]string{"dir": dir, "source": "a.parquet"}))
	rows := must(arrowflight.NewRecordReader(must(client.DoGet(t.Context(), &arrowflight.Ticket{Ticket: ticket}))))
	if !rows.Next() || rows.RecordBatch().Column(0).String() != `["SECRET" "free" "SECRET" "free"]` {
		t.Error("the rows did not come back:", rows.Err())
	}
}

func TestAMessageIsCheckedBeforeArrowBelievesIt(t *testing.T) {
	const claim = 256 << 20
	claimBytes := func(place int) recording {
		sent := messages(t, ipc.WithZstd())
		binary.LittleEndian.PutUint64(sent[place].DataBody, claim)
		return sent
	}
	manyFields := messages(t)
	header := manyFields[schemaMessage].DataHeader
	const messageHeader, schemaFields = 8, 6 // their slots in Arrow's flatbuffers
	message, schema := flatbuffers.Table{Bytes: header, Pos: flatbuffers.GetUOffsetT(header)}, flatbuffers.Table{}
	message.Union(&schema, flatbuffers.UOffsetT(message.Offset(messageHeader)))
	fields := schema.Vector(flatbuffers.UOffsetT(schema.Offset(schemaFields)))
	binary.LittleEndian.PutUint32(header[fields-4:], claim/64)
	wildIndex := messages(t)
	wildIndex[batchMessage].DataBody[0] = 100

	client, _ := start(t)
	for name, sent := range map[string]recording{
		"a schema of millions of fields":  manyFields,
		"a dictionary that claims a lot":  claimBytes(dictionaryMessage),
		"a batch that claims a lot":       claimBytes(batchMessage),
		"an index outside its dictionary": wildIndex,
		"a batch with no dictionary":      slices.Delete(messages(t), dictionaryMessage, batchMessage),
		"a dictionary with no schema":     messages(t)[dictionaryMessage:batchMessage],
	} {
		var before, after runtime.MemStats
		dir := t.TempDir()
		runtime.ReadMemStats(&before)
		err := commit(t, client, dir, sent)
		runtime.ReadMemStats(&after)
		if status.Code(err) != codes.InvalidArgument || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v", name, err)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > claim/2 {
			t.Errorf("%s: %d MiB were allocated", name, allocated>>20)
		}
		if files := must(os.ReadDir(dir)); len(files) > 0 {
			t.Errorf("%s: %v is left", name, files)
		}
	}
}
