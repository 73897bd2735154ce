package runnel;

import org.apache.flink.runtime.io.network.api.writer.SubtaskStateMapper;
import org.apache.flink.runtime.plugable.SerializationDelegate;
import org.apache.flink.streaming.runtime.partitioner.StreamPartitioner;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Sends each batch to the subtask that its worker chose. */
final class Route extends StreamPartitioner<byte[]> {
    private static final long serialVersionUID = 1;
    private final String name;

    Route(String name) {
        this.name = name;
    }

    @Override
    public int selectChannel(SerializationDelegate<StreamRecord<byte[]>> record) {
        byte[] frame = record.getInstance().getValue();
        return frame[0] == Frame.DATA ? Frame.b(frame) : 0;
    }

    @Override
    public StreamPartitioner<byte[]> copy() {
        return new Route(name);
    }

    @Override
    public SubtaskStateMapper getDownstreamSubtaskStateMapper() {
        return SubtaskStateMapper.FULL;
    }

    @Override
    public boolean isPointwise() {
        return false;
    }

    @Override
    public String toString() {
        return name;
    }
}
