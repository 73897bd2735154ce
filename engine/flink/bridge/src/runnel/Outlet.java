package runnel;

import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/** One way out of a chain. It is an operator so that it can have a watermark of its own. */
final class Outlet extends AbstractStreamOperator<byte[]> implements OneInputStreamOperator<byte[], byte[]> {
    static final int NOTES = -1;
    private static final long serialVersionUID = 1;
    private final int edge;
    private boolean idle;

    Outlet(int edge) {
        this.edge = edge;
    }

    @Override
    public void open() {
        Worker.ofThisTask().outlets.put(edge, this);
    }

    @Override
    public void processElement(StreamRecord<byte[]> record) {
        output.collect(record);
    }

    void mark(long watermark, boolean nowIdle) {
        if (idle && !nowIdle) {
            output.emitWatermarkStatus(WatermarkStatus.ACTIVE);
        }
        output.emitWatermark(new Watermark(watermark));
        if (nowIdle && !idle) {
            output.emitWatermarkStatus(WatermarkStatus.IDLE);
        }
        idle = nowIdle;
    }
}
