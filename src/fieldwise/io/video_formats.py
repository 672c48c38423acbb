"""The kinds of video file that are read, which can be told without PyAV."""

ENDINGS = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".y4m", ".wmv", ".flv", ".ogv", ".mxf"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
)
# None of these is a playlist or a pattern, which would lead FFmpeg to further files or to the network.
FORMATS = "mov,matroska,avi,yuv4mpegpipe,mpeg,mpegts,mpegvideo,asf,flv,ogg,mxf,gif,h264,hevc"
