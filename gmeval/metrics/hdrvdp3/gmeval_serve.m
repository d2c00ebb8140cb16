function gmeval_serve()
% Scores one image pair with the official HDR-VDP-3 for each request line on standard input. See official.py.
% A request is: width height pixels_per_degree encoding display.
% Paths are passed in environment variables and requests are only parsed, so user input is never evaluated.
try
    if exist('OCTAVE_VERSION', 'builtin')
        pkg('load', 'image');
        pkg('load', 'statistics');
    end
    addpath(getenv('GMEVAL_HDRVDP3'));
    fprintf(1, '\nGMEVAL READY\n');
catch exception
    fprintf(1, '\nGMEVAL FAILED %s\n', strrep(exception.message, newline, ' '));
    exit(1);
end
while true
    try
        request = strsplit(input('', 's'));
    catch
        exit(0);
    end
    try
        dimensions = [3, str2double(request{1}), str2double(request{2}), 2];
        file = fopen(getenv('GMEVAL_PAIR'), 'r');
        pair = permute(reshape(fread(file, prod(dimensions), 'float32'), dimensions), [3, 2, 1, 4]);
        fclose(file);
        options = {'rgb_display', request{5}, 'use_gpu', false, 'quiet', true, 'disable_lowvals_warning', true};
        result = hdrvdp3('side-by-side', pair(:, :, :, 1), pair(:, :, :, 2), request{4}, ...
            str2double(request{3}), options);
        fprintf(1, '\nGMEVAL SCORED %.17g %.17g %.17g\n', result.Q, result.Q_JOD, result.P_det);
    catch exception
        fprintf(1, '\nGMEVAL FAILED %s\n', strrep(exception.message, newline, ' '));
    end
end
end
