package runnel;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** The layout of a message, which is a byte array. frame.go describes each kind. */
final class Frame {
    static final int HEADER = 9, RESULTS = 0;
    static final byte DATA = 'D', WATERMARK = 'W', STATE = 'S', START = 'G', BARRIER = 'B', COMMIT = 'C',
            FINISH = 'F', CLOSE = 'X', ACK = 'A', SAVED = 'Z', NOTE = 'N', ENDED = 'E', FAILED = '!', GONE = 0;

    private Frame() {}

    static byte[] of(byte kind, int a, int b, long number) {
        return ByteBuffer.allocate(HEADER + 8).put(kind).putInt(a).putInt(b).putLong(number).array();
    }

    static byte[] of(byte kind) {
        return of(kind, 0, 0, 0);
    }

    static byte[] of(byte kind, String text) {
        byte[] payload = text.getBytes(StandardCharsets.UTF_8);
        return ByteBuffer.allocate(HEADER + payload.length).put(kind).putLong(0).put(payload).array();
    }

    static int a(byte[] frame) {
        return ByteBuffer.wrap(frame).getInt(1);
    }

    static int b(byte[] frame) {
        return ByteBuffer.wrap(frame).getInt(5);
    }

    static long number(byte[] frame) {
        return ByteBuffer.wrap(frame).getLong(HEADER);
    }
}
